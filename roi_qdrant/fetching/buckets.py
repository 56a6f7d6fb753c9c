"""An object in a bucket as a signed https URL, so that it is fetched like any other."""

from datetime import timedelta
from functools import lru_cache
from typing import Any

from roi_qdrant.errors import InputError
from roi_qdrant.fetching.access import Address

_VALID_FOR = timedelta(hours=1)


class CredentialsError(InputError):
    """No object of a bucket can be asked for."""


async def signed(address: Address) -> Address:
    """With the credentials in the environment."""
    store, bucket = _store(address.scheme, address.host), f"{address.scheme}://{address.host}"
    import obstore

    try:
        return Address.of(await obstore.sign_async(store, "GET", address.path[1:], _VALID_FOR))
    except obstore.exceptions.BaseError as error:
        raise CredentialsError(f"cannot sign a request to {bucket}: {_first_line(error)}") from None


@lru_cache(64)
def _store(scheme: str, bucket: str) -> Any:
    try:
        import obstore.store
    except ModuleNotFoundError:
        raise CredentialsError(
            f"{scheme}:// needs obstore: install roi-qdrant with its [buckets] extra"
        ) from None
    try:
        return obstore.store.from_url(f"{scheme}://{bucket}", retry_config={"max_retries": 2})
    except obstore.exceptions.BaseError as error:
        raise CredentialsError(f"cannot use {scheme}://{bucket}: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
