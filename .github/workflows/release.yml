# A tag such as v1.2.0 becomes a draft release with everything that scripts/release makes.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable # the program carries the standard library, so take its latest fixes
      - run: sudo apt-get update -q && sudo apt-get install -qy umoci skopeo
      - run: go test ./...
        env:
          CI: "" # a test that needs another program may skip here
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2
          args: release --clean --timeout 3h
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
