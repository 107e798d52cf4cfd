# Copy to .github/workflows/ in the repository that holds your manifests, and set the repository
# variables LAMINA_GIT_URL and LAMINA_REV to the Lamina source and commit to build.
name: Check manifests
on:
  pull_request:
permissions:
  contents: read
jobs:
  lamina:
    runs-on: ubuntu-24.04
    env:
      LAMINA_GIT_URL: ${{ vars.LAMINA_GIT_URL }}
      LAMINA_REV: ${{ vars.LAMINA_REV }}
    steps:
      - uses: actions/checkout@v4
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/lamina
          key: lamina-${{ vars.LAMINA_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$LAMINA_GIT_URL" --rev "$LAMINA_REV" lamina
      - name: Show conflicts on the lines of the pull request
        # Without --strict, a misspelt field passes here and is refused by the cluster.
        run: lamina check --strict --diagnostics github .
