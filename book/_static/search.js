// Replaces the last step of Sphinx's search, which wants every word and finds whole pages.
// MiniSearch ranks passages, so that a pasted error finds its passage whatever else it holds.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const MOST_RESULTS = 30;
  const EXCERPT_LENGTH = 260;
  // These say nothing about the subject, and in a short query they would outweigh what does.
  const COMMON_WORDS = new Set(
    `a an and are as at be by can do does for from has have how i in is it its my of on or that the
     this to use using was what when why with you your`.split(/\s+/),
  );
  const stemmer = new Stemmer();
  const stems = new Map();

  const stem = (word) => {
    if (!stems.has(word)) stems.set(word, stemmer.stemWord(word.replace(/([iy])z/, "$1s")));
    return stems.get(word);
  };
  const spellingsOf = (text) =>
    (text.toLowerCase().replace(/n['’]t\b/g, " not").match(/[\p{L}\p{N}]+/gu) ?? []).filter(
      (word) => !COMMON_WORDS.has(word),
    );
  const wordsOf = (text) => spellingsOf(text).map(stem);
  const isPitfall = (link) => link.includes("#pitfall-");
  // What a symptom has in code type, if that is a phrase and not only a name.
  const quotedErrors = (symptom) =>
    [...symptom.matchAll(/`(.+?)`/g)].map((found) => found[1]).filter((text) => /( .+){2}/.test(text));
  const withPairs = (words) => [...words, ...words.slice(1).map((w, i) => `${words[i]} ${w}`)];

  // One field, so that a word's rarity is judged over the whole book. A name counts three times.
  const index = new MiniSearch({
    fields: ["parts"],
    extractField: ({ id, name, place, text }, field) =>
      field === "id" ? id : [name, name, name, place, text].join("\n"),
    tokenize: (parts) => parts.split("\n").flatMap((part) => withPairs(wordsOf(part))),
  });
  index.addAll(PASSAGES.map((passage, id) => ({ ...passage, id })));
  const AS_GIVEN = { tokenize: (term) => [term] };

  // A word that the book never uses may be a typing slip for one that it does.
  const vocabulary = new MiniSearch({ fields: ["id"] });
  vocabulary.addAll([...stems.keys()].map((id) => ({ id })));

  function corrected(word) {
    if (word.length < 5 || /\d/.test(word) || index.search(stem(word), AS_GIVEN).length) return word;
    const [nearest] = vocabulary.search(word, { fuzzy: word.length < 6 ? 1 : 2 });
    return nearest?.id ?? word;
  }

  function rank(query, words) {
    const isEntryFor = (name) => wordsOf(name.replace(/ \(.*\)$/, "")).join() === words.join();
    const weightOf = ({ name, link }) => {
      if (name.toLowerCase() === query.trim().toLowerCase()) return 4;
      if (name && isEntryFor(name)) return 2;
      if (quotedErrors(name).some((error) => query.includes(error))) return 4;
      return isPitfall(link) ? 1.2 : 1;
    };
    const found = index.search({
      ...AS_GIVEN,
      queries: [...new Set(withPairs(words))],
      bm25: { k: 1.2, b: 0.4, d: 0 },
    });
    for (const result of found) {
      // MiniSearch multiplies by the number of terms that match, which favours long passages.
      result.score *= weightOf(PASSAGES[result.id]) / Math.sqrt(result.queryTerms.length);
    }
    return found.sort((a, b) => b.score - a.score).slice(0, MOST_RESULTS);
  }

  // Everything goes in as text: neither a query nor a passage is ever read as HTML.
  function excerpt(text, words) {
    const wanted = new Set(words.filter((word) => word !== "not"));
    const isWanted = (piece) => wordsOf(piece).some((word) => wanted.has(word));
    const pieces = text.split(/([\p{L}\p{N}]+)/u);
    const start = text.length > EXCERPT_LENGTH ? Math.max(0, pieces.findIndex(isWanted) - 12) : 0;
    const paragraph = document.createElement("p");
    paragraph.className = "context";
    if (start) paragraph.append("… ");
    for (const piece of pieces.slice(start)) {
      if (paragraph.textContent.length > EXCERPT_LENGTH) {
        paragraph.append(" …");
        break;
      }
      const mark = Object.assign(document.createElement("mark"), { textContent: piece });
      paragraph.append(isWanted(piece) ? mark : piece);
    }
    return paragraph;
  }

  function verdict(found, words) {
    if (!found.length) return "No passage has these words. Try others, or the index of pitfalls.";
    const matched = found[0].queryTerms.filter((term) => !term.includes(" "));
    // A long error holds much that no passage could, such as the names of your layers.
    const isWeak = matched.length < Math.min(4, new Set(words).size / 2);
    return isWeak ? "Nothing matches well. These passages have only some of your words." : "";
  }

  Search.query = (query) => {
    const words = spellingsOf(query).map(corrected).map(stem);
    const found = rank(query, words);
    for (const { id } of found) {
      const { link, place, name, text } = PASSAGES[id];
      const item = Search.output.appendChild(document.createElement("li"));
      item.append(Object.assign(document.createElement("a"), { href: link, textContent: place }));
      if (isPitfall(link)) {
        item.appendChild(excerpt(name.replaceAll("`", ""), words)).classList.add("symptom");
      }
      item.append(excerpt(text, words));
    }
    Search.stopPulse();
    Search.status.textContent = verdict(found, words);
  };
});
