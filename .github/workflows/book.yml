name: Publish the book
# Called by test.yml, once the tests have passed.
on: workflow_call
permissions:
  contents: read
# Two runs at once would race for the branch, and could publish the older book last.
concurrency: publish-the-book

jobs:
  build:
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: make setup
      # Colab opens a notebook from GitHub, and its first cell must know where to install from.
      - name: Keep lessons that are linked to this repository on the branch linked-lessons
        env:
          GIT_AUTHOR_NAME: github-actions
          GIT_AUTHOR_EMAIL: github-actions@users.noreply.github.com
          GIT_COMMITTER_NAME: github-actions
          GIT_COMMITTER_EMAIL: github-actions@users.noreply.github.com
        run: |
          .venv/bin/course link "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --branch linked-lessons
          git add notebooks
          # A workflow's token may not push workflow files.
          git rm -r --cached --quiet .github
          parent=()
          if git fetch --depth=1 origin linked-lessons; then parent=(-p FETCH_HEAD); fi
          commit=$(git commit-tree "${parent[@]}" -m "Link the lessons of $GITHUB_SHA" "$(git write-tree)")
          git push origin "$commit:refs/heads/linked-lessons"
      - run: make book
      - uses: actions/upload-pages-artifact@v5
        with:
          path: book/_build/html

  publish:
    needs: build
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
