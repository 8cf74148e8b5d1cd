"""threadpoolctl, imported so that the variable which it sets does not reach child processes."""

from rototrans.runtime.environment import settings_kept

with settings_kept():
    from threadpoolctl import ThreadpoolController, threadpool_limits

__all__ = ["ThreadpoolController", "threadpool_limits"]
