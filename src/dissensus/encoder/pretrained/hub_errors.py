"""Why the Hugging Face Hub did not give a model, and what to do about it."""

from http import HTTPStatus

from huggingface_hub import constants, errors

from dissensus.errors import DissensusError

LOG_IN = "run `hf auth login` or set HF_TOKEN"


def refusal(name: str, error: Exception, key: str = "encoder.name") -> DissensusError:
    """`error` came from a request for the model `name`, which the user gave as `key`."""
    otherwise = f"or give {key} a folder"
    if isinstance(error, errors.GatedRepoError):
        return DissensusError(
            f'"{name}" is gated. Accept its terms at {constants.ENDPOINT}/{name}, then {LOG_IN}.'
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return DissensusError(
            f'The Hugging Face Hub has no such revision as "{name}" asks for. '
            f"After the @ in {key}, give a branch, a tag or a commit."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return DissensusError(
            f'"{name}" is not wholly cached, and HF_HUB_OFFLINE forbids downloads. '
            f"Unset it once, {otherwise}."
        )
    if not isinstance(error, errors.HfHubHTTPError | errors.HFValidationError):
        return DissensusError(
            f'"{name}" is not wholly cached, and the Hugging Face Hub cannot be reached '
            f"({type(error).__name__}). Go online once, {otherwise}."
        )
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else 0
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        return DissensusError(
            f'"{name}" is not wholly cached, and the Hugging Face Hub is down or busy '
            f"(HTTP {status}). Try again later, {otherwise}."
        )
    if status == HTTPStatus.UNAUTHORIZED and not isinstance(error, errors.RepositoryNotFoundError):
        return DissensusError(
            f'The Hugging Face Hub refuses your token for "{name}". With a valid one, {LOG_IN}.'
        )
    return DissensusError(
        f'"{name}" is neither a folder nor a model that the Hugging Face Hub gives you. '
        f"Check the spelling of {key}; for a private model, {LOG_IN}."
    )
