from datamodules.classification import ClassificationDataModule
from datamodules.errors import InputError
from datamodules.features.extractor import Extractor
from datamodules.features.pe.vectorize import vectorize_files as vectorize
from datamodules.splits.months import Calendar
from datamodules.splits.protocol import Protocol
from datamodules.temporal import TemporalDataModule
from datamodules.transforms.sharing.transforming import FeatureTransformer
from lightning_modules.base import Method
from lightning_modules.drift.adapt import Adapt
from lightning_modules.drift.hi_enc import HiEnc, HiEncMorph
from lightning_modules.drift.morph import Morph
from lightning_modules.drift.morph_paper import MorphPaper
from lightning_modules.noise.bootstrap import Bootstrap
from lightning_modules.noise.cleaning.differential_training import DifferentialTraining
from lightning_modules.noise.cleaning.label_sanitization import LabelSanitization
from lightning_modules.noise.coteaching_plus import CoteachingPlus
from lightning_modules.noise.elr import ELR
from lightning_modules.noise.gce import GCE
from lightning_modules.noise.lio import LIO
from lightning_modules.noise.lrt import LRT
from lightning_modules.noise.mentormix import MentorMix
from lightning_modules.noise.morse import Morse
from lightning_modules.noise.noise_adaptation import NoiseAdaptation
from lightning_modules.noise.sift.method import Sift
from lightning_modules.noise.slb import Slb
from lightning_modules.noise.vanilla import Vanilla
from lightning_modules.precision import CpuPrecision
from lightning_modules.saved.model import Model
from lightning_modules.saved.store import load_model as load
from lightning_modules.task import Task
from malfit.classifier import Classifier
from malfit.commands.extract import extract
from malfit.commands.predict import predict

__all__ = [
    "ELR",
    "GCE",
    "LIO",
    "LRT",
    "Adapt",
    "Bootstrap",
    "Calendar",
    "ClassificationDataModule",
    "Classifier",
    "CoteachingPlus",
    "CpuPrecision",
    "DifferentialTraining",
    "Extractor",
    "FeatureTransformer",
    "HiEnc",
    "HiEncMorph",
    "InputError",
    "LabelSanitization",
    "MentorMix",
    "Method",
    "Model",
    "Morph",
    "MorphPaper",
    "Morse",
    "NoiseAdaptation",
    "Protocol",
    "Sift",
    "Slb",
    "Task",
    "TemporalDataModule",
    "Vanilla",
    "extract",
    "load",
    "predict",
    "vectorize",
]
