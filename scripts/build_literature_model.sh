#!/usr/bin/env bash
# Rebuilds the shipped phase model. Usage: build_literature_model.sh DATA_FOLDER
set -euo pipefail
scratch=$(mktemp -d)
alloyloop phase fit "$1/borg2020_mpea.csv" "$1/pei2020_phases.csv" --output "$scratch/model.json" \
    --credit "Fitted on phase labels compiled by Borg et al. 2020 (github.com/CitrineInformatics/MPEA_dataset, Apache-2.0) and Pei et al. 2020 (doi:10.1038/s41524-020-0308-7, CC BY 4.0)."
cp "$scratch/model.json" "$(dirname "$0")/../src/alloyloop/adapters/literature_model.json"
echo "Figures: $scratch/model.html"
