"""From the star genealogy's fit to an age that allows for the carriers' shared ancestry."""

from tmrca_dask.analyses.allele_age.calibration.background import Background, survey_background
from tmrca_dask.analyses.allele_age.calibration.calibrated import Calibrated, calibrate

__all__ = ["Background", "Calibrated", "calibrate", "survey_background"]
