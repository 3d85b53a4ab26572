"""The bundled policies in unseen buildings, against the paper's recipe and behaviour cloning.

Bags, baseline models and results are cached in the directory CORRIDOR_CACHE, so an interrupted run
resumes; delete it after changing the code. CORRIDOR_RUNS sets the number of buildings.
"""

from pathlib import Path

from bench.corridor.runs import CACHE_DIRECTORY, TEST_SEEDS, run_bundled_policy, run_policy
from bench.intervals import report_runs
from bench.report import BenchmarkReport
from robot_core.progress import log_progress
from robot_evaluation.tasks.corridor_driving import CHASSIS_NAMES

MIN_SUCCESS_WITH_SONAR = 95.0  # %
MIN_SUCCESS_WITHOUT_SONAR = 90.0  # %
MIN_DISTANCE_PER_CONTACT_RATIO = 10.0  # of the bundled policy to the paper's recipe


def run_benchmark(report: BenchmarkReport, data_directory: Path | None) -> None:
    from bench.corridor import baselines  # imports TensorFlow, which `runs` does not need

    if CACHE_DIRECTORY.exists():
        log_progress(f"Resuming from the results in {CACHE_DIRECTORY}; delete it to start again.")
    for chassis in CHASSIS_NAMES:
        for sonar in (False, True):
            sensors = "with sonar" if sonar else "by camera alone"
            report.add_heading(
                f"Simulated {chassis} {sensors}, in {len(TEST_SEEDS)} unseen buildings"
            )
            bundled_summary = run_bundled_policy(chassis, sonar)
            min_success = MIN_SUCCESS_WITH_SONAR if sonar else MIN_SUCCESS_WITHOUT_SONAR
            report_runs(report, "bundled", bundled_summary, at_least=min_success)
            if not sonar:
                cloning_model = baselines.train_behavior_cloning_policy(chassis)
                report_runs(report, "no DAgger", run_policy(cloning_model, chassis, sonar))
            paper_summary = run_policy(baselines.train_paper_policy(chassis), chassis, sonar)
            report_runs(report, "paper's recipe", paper_summary)
            report.add_metric(
                "metres per contact, over the paper's",
                bundled_summary.distance_per_contact / paper_summary.distance_per_contact,
                "x",
                at_least=MIN_DISTANCE_PER_CONTACT_RATIO,
            )
    report.add_heading("Simulated car with sonar, on the laptop profile")
    report_runs(report, "bundled", run_bundled_policy(laptop=True))
