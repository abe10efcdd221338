"""`unstale crds`: the definitions of Unstale's own kinds."""

import click

from unstale.local.crds import own_crd_files


@click.command()
def crds() -> None:
    """Print Unstale's CRDs, for `kubectl apply -f -`.

    The Proxy's is not among them, since only clusters that are not OpenShift may want it.

    \b
    Examples:
      unstale crds | kubectl apply --server-side -f -
    """
    click.echo("---\n".join(own_crd_files()), nl=False)
