"""The cross-domain detectors that the DDT paper compares with. docs/models.md says how each was adapted."""

from lightning_modules.cross_domain.eann import EANN
from lightning_modules.cross_domain.eddfn import EDDFN
from lightning_modules.cross_domain.findcl import FinDCL
from lightning_modules.cross_domain.mdfend import MDFEND

__all__ = ["EANN", "EDDFN", "MDFEND", "FinDCL"]
