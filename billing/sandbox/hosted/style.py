"""The checkout's stylesheet. It looks unlike the shop on purpose, as Stripe's does."""

STYLE = """
* { box-sizing: border-box; }
body { margin: 0; background: #f5f6fa; color: #1c2135; font: 1rem/1.5 system-ui, sans-serif; }
header { padding: .6rem 1rem; background: #ffe8a6; color: #4a3500; font-size: .875rem;
  text-align: center; }
header strong { margin-right: .4rem; padding: .15rem .5rem; border-radius: .25rem;
  background: #4a3500; color: #fff; letter-spacing: .05em; text-transform: uppercase; }
a { color: #3f38b8; }
:focus-visible { outline: 3px solid #3f38b8; outline-offset: 2px; }
h1 { margin: 0 0 1rem; font-size: 1.375rem; font-weight: 600; }
h1 strong { display: block; font-size: 2.5rem; line-height: 1.2; }
h2 { margin: 0; font-size: 1.125rem; }
.checkout { display: grid; gap: 1.5rem 4rem; max-width: 60rem; margin: auto; padding: 1.5rem 1rem;
  grid-template-columns: minmax(0, 1fr); align-items: start; overflow-wrap: anywhere; }
.back { display: inline-block; margin-bottom: 1rem; padding: .25rem 0; }
.items { margin: 0; padding: 0; list-style: none; }
.items li { display: flex; justify-content: space-between; gap: 1rem; padding: .6rem 0;
  border-top: 1px solid #d9dce8; }
.items li > :last-child { white-space: nowrap; }
small, .small { display: block; margin: .25rem 0 0; color: #50576e; font-size: .875rem; }
.panel { padding: 1.5rem; border-radius: .75rem; background: #fff;
  box-shadow: 0 1px 3px #1c213522, 0 8px 28px #1c213514; }
.notice { width: min(28rem, 100% - 2rem); margin: 3rem auto; }
.fields { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem; margin: 1rem 0; }
.number { grid-column: 1 / -1; }
label { display: block; margin-bottom: .25rem; font-size: .875rem; font-weight: 600; }
input, button { width: 100%; padding: .7rem .8rem; border-radius: .4rem; font: inherit; }
input { border: 1px solid #7d849b; }
input[aria-invalid] { border: 2px solid #a3162b; }
button { margin: .75rem 0 .25rem; border: 1px solid #3f38b8; background: #3f38b8; color: #fff;
  font-weight: 600; cursor: pointer; }
button.second { background: #fff; color: #3f38b8; }
#problem { padding: .6rem .8rem; border-radius: .4rem; background: #fdecee; color: #8f1224; }
table { width: 100%; margin-top: .5rem; border-collapse: collapse; font-size: .8125rem; }
th, td { padding: .35rem .75rem .35rem 0; border-bottom: 1px solid #d9dce8; text-align: left;
  vertical-align: top; }
code { font-family: ui-monospace, monospace; white-space: nowrap; user-select: all; }
@media (min-width: 50rem) {
  .checkout { grid-template-columns: 1fr 1fr; padding-top: 3rem; }
  .checkout form { grid-area: 1 / 2 / 3; }
}
"""
