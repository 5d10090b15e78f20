"""How many database connections each kind of process may have, and how long it may hold others up.

A role's sessions are named `nextbag-{role}` in pg_stat_activity.
"""

from dataclasses import dataclass

from config.env.environment import Environment

# A django-q2 cluster's sentinel, pusher and monitor, which have one connection each.
CLUSTER_OVERHEAD = 3


@dataclass(frozen=True)
class Budget:
    pool: int  # connections for one process
    timeouts: str  # as PostgreSQL's start-up options
    processes: int = 1  # on one host
    overhead: int = 0  # connections on one host that do none of the role's work
    hosts: int = 1

    @property
    def total(self) -> int:
        return (self.pool * self.processes + self.overhead) * self.hosts


def read(env: Environment, *, web_processes: int, clusters: dict[str, int]) -> dict[str, Budget]:
    def pool(role: str, default: int) -> int:
        return env.number(f"NEXTBAG_{role.upper()}_POOL", default, most=1000)

    def timeouts(kind: str, *, statement: int, lock: int, idle_in_transaction: int) -> str:
        def seconds(name: str, default: int) -> int:  # zero is no limit
            return env.number(f"NEXTBAG_{kind}_{name}_TIMEOUT", default, least=0)

        return (
            f"-c statement_timeout={seconds('STATEMENT', statement)}s "
            f"-c lock_timeout={seconds('LOCK', lock)}s -c idle_in_transaction_session_timeout="
            f"{seconds('IDLE_IN_TRANSACTION', idle_in_transaction)}s"
        )

    web = timeouts("WEB", statement=15, lock=5, idle_in_transaction=15)
    worker = timeouts("WORKER", statement=30, lock=10, idle_in_transaction=15)
    command = timeouts("COMMAND", statement=0, lock=60, idle_in_transaction=300)
    web_hosts = env.number("NEXTBAG_WEB_HOSTS", 1)
    worker_hosts = env.number("NEXTBAG_WORKER_HOSTS", 1)

    def cluster(name: str, default: int) -> Budget:
        return Budget(pool(name, default), worker, clusters[name], CLUSTER_OVERHEAD, worker_hosts)

    budgets = {
        "web": Budget(pool("web", 8), web, web_processes, hosts=web_hosts),
        "renewals": cluster("renewals", 6),
        "general": cluster("general", 4),
        "alerts": cluster("alerts", 2),
    }
    pools = sum(budget.processes * budget.hosts for budget in budgets.values())
    return budgets | {
        "supervisor": Budget(1, worker, hosts=worker_hosts),
        # A process whose pool has run dry reports it on one more: billing/ops/db/pool_waits.py.
        "pool-report": Budget(1, worker, processes=pools),
        "command": Budget(pool("command", 8), command),
    }
