#!/bin/sh
# Install the last commit as users do, into new environments outside the checkout, and run the demo there.
#   wheel: a wheel, with the lowest version of every dependency, under which the tests run too
#   git:   a git URL, with the newest
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
[ $# -gt 0 ] || set -- wheel git

for way; do
    "${PYTHON:-python3}" -m venv "$way"
    bin=$work/$way/bin
    sh "$repository/scripts/install-torch.sh" "$bin/pip"
    case $way in
    wheel)
        git clone --quiet "$repository" source
        "$bin/pip" wheel --quiet --no-deps --wheel-dir dist ./source
        sed -n '/^dependencies/,/^]/s/ *"\([^>]*\)>=\([^,"]*\).*/\1==\2/p' source/pyproject.toml >lowest.txt
        "$bin/pip" install --quiet --no-compile --constraint lowest.txt "$(ls dist/*.whl)[dev]"
        rm -r source/src
        (cd source && "$bin/pytest" --quiet -m "not real" ${TESTS:-})
        ;;
    git) "$bin/pip" install --quiet --no-compile "git+file://$repository" ;;
    *) echo "Name wheel or git, or neither for both." >&2 && exit 2 ;;
    esac
    "$bin/pip" check
    ls "$way"/lib/*/site-packages/tokenproof/py.typed
    "$bin/tokenproof" demo --out "demo-$way"
done
