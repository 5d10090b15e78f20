from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("billing", "0010_sweep_reads_notes_by_page")]

    operations = [
        migrations.AddField(
            model_name="invoice",
            name="purpose",
            field=models.CharField(
                choices=[
                    ("signup", "Signup"),
                    ("renewal", "Renewal"),
                    ("gift", "Gift"),
                    ("imported", "Paid for before the move"),
                ],
                db_default="renewal",
                max_length=16,
            ),
        ),
    ]
