from .analyses.allele_age.in_memory import AlleleAgeEstimate as AlleleAgeEstimate
from .analyses.allele_age.in_memory import date_haplotypes as date_haplotypes
from .analyses.locus_tmrca.clades import Clades as Clades
from .analyses.locus_tmrca.clades import tang_partition as tang_partition
from .analyses.locus_tmrca.estimators import RobbinsTable as RobbinsTable
from .analyses.locus_tmrca.estimators import bayes_tmrca as bayes_tmrca
from .analyses.locus_tmrca.estimators import robbins_table as robbins_table
from .analyses.locus_tmrca.estimators import tang_tmrca as tang_tmrca
from .analyses.locus_tmrca.mixture import MixtureFit as MixtureFit
from .analyses.locus_tmrca.mixture import TooFewLoci as TooFewLoci
from .analyses.locus_tmrca.mixture import mixture_tmrca as mixture_tmrca
from .analyses.locus_tmrca.population import population_tmrca as population_tmrca
from .analyses.sweep_scan.in_memory import Scan as Scan
from .analyses.sweep_scan.in_memory import scan_haplotypes as scan_haplotypes
from .api.jobs import import_genomes as import_genomes
from .api.jobs import plan as plan
from .api.jobs import prune as prune
from .api.jobs import run as run
from .api.jobs import status as status
from .api.jobs import submit as submit
from .api.rehearsal import compile_kernels as compile_kernels
from .api.results import AnalysisResults as AnalysisResults
from .api.results import Results as Results
from .api.results import load as load
from .core.errors import InputError as InputError
from .core.errors import TmrcaError as TmrcaError

__version__: str
