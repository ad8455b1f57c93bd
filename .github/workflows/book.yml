name: Publish the book
# Called by test.yml, once the tests have passed.
on: workflow_call
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: make book
      - uses: actions/upload-pages-artifact@v5
        with:
          path: book/_build/html

  publish:
    needs: build
    concurrency: pages
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
