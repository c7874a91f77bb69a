# ruff: noqa
from tokenproof._base.options import *
from tokenproof._base.shell import *
from tokenproof._data.settings import *
from tokenproof._models.settings import *
from tokenproof._cluster.settings import *
from tokenproof._attribution.settings import *
from tokenproof._manipulation.settings import *
from tokenproof._training.settings import *
from tokenproof._perturb.settings import *
from tokenproof._checks.settings import *
from tokenproof._repair.settings import *
from tokenproof._study.settings import *
from tokenproof._probing.settings import *
from tokenproof._checks.settings import *
from tokenproof._api.settings import *
