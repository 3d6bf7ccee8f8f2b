"""vLLM picks its worker by platform, so this is a platform with no hardware."""

from typing import Any

from vllm.platforms.interface import Platform, PlatformEnum

from toolgraft_vllm.scripted import has_real_tokenizer


class ScriptedPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = "cpu"
    device_type = "cpu"
    dispatch_key = "CPU"
    dist_backend = "gloo"

    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        worker = "mailbox_worker.MailboxWorker" if has_real_tokenizer() else "worker.ScriptedWorker"
        vllm_config.parallel_config.worker_cls = f"{__package__}.{worker}"
        vllm_config.scheduler_config.async_scheduling = False
        if not vllm_config.cache_config.block_size:
            vllm_config.cache_config.block_size = 16

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return "scripted"

    @classmethod
    def get_device_total_memory(cls, device_id: int = 0) -> int:
        return 2**30

    @classmethod
    def is_pin_memory_available(cls) -> bool:
        return False

    @classmethod
    def import_kernels(cls) -> None:
        """There are none."""

    @classmethod
    def update_block_size_for_backend(cls, vllm_config: Any) -> None:
        """There is no attention backend."""
