// The matcher of jaxtutor/errors, step for step, on the rules in data.js.
// findErrors(text) returns entry ids, best first, and throws a RangeError for unusable text.
const findErrors = (({ rules, phrases, words: index, refusals }) => {
  const { paste: PASTE, phrases: PHRASES, words: WORDS } = rules;
  const all = (source) => new RegExp(source, "gm");
  const has = (source, text) => text.search(all(source)) >= 0;
  const rewrite = (text, replacements) =>
    replacements.reduce((result, [source, put]) => result.replace(all(source), put), text);
  const noSpaces = (text) => text.replace(/\s+/g, "");
  const ranked = (scores) => [...scores.keys()].sort((a, b) => scores.get(b) - scores.get(a));

  // paste.py

  function errorStarts(text) {
    const ends = Array.from(text.matchAll(all(PASTE.error)), (found) => found.index);
    return ends.slice(-50).flatMap((end) => {
      const line = text.slice(Math.max(0, end - 200), end).split("\n").pop();
      return has(PASTE.not_error, line) ? [] : [end - line.match(/\w*$/)[0].length];
    });
  }

  const encloses = (between) =>
    between.length <= PASTE.window &&
    !has(PASTE.chain, between) &&
    (!between.includes("\n") || has(PASTE.nesting, noSpaces(rewrite(between, PASTE.unquote))));

  function readPaste(raw) {
    if (raw.length > rules.max_bytes) throw new RangeError(refusals.tooBig);
    const head = raw.slice(0, 4000);
    if ((head.match(all(PASTE.binary)) ?? []).length > head.length / 25)
      throw new RangeError(refusals.binary);
    const text = rewrite(raw, PASTE.clean);
    if (!text.trim()) throw new RangeError(refusals.empty);
    let body = text.includes(PASTE.summary) ? text.slice(0, text.lastIndexOf(PASTE.summary)) : text;
    let errors = errorStarts(body);
    if (!errors.length) [body, errors] = [text, errorStarts(text)];
    if (!errors.length)
      return { message: rewrite(text.slice(-PASTE.window), PASTE.unquote), before: "" };
    let start = errors.pop();
    while (errors.length && encloses(body.slice(errors.at(-1), start))) start = errors.pop();
    const after = body.slice(start, start + PASTE.window).split(all(PASTE.chain));
    const other = after.length > 1 ? after.at(-1).search(all(PASTE.other_error)) : -1;
    if (other >= 0) return { message: after.at(-1).slice(other), before: "", isError: true };
    const before = body.slice(Math.max(errors.at(-1) ?? 0, start - PASTE.window), start);
    return {
      message: rewrite(after[0], PASTE.unquote),
      before: rewrite(before.split(all(PASTE.chain)).pop() + "x", PASTE.unquote).slice(0, -1),
      isError: true,
    };
  }

  const shows = (paste, rule) => has(PASTE[rule], paste.before + paste.message);
  const inASentence = (paste) => has(PASTE.sentence, paste.before) && !shows(paste, "traceback");

  function failingLine(paste) {
    const { before } = paste;
    const starts = Array.from(before.matchAll(all(PASTE.frame)), (found) => found.index);
    let code = has(PASTE.arrow, before) ? before : "";
    if (!(code || starts.length || inASentence(paste))) code = before.split("\n").slice(-3).join("\n");
    starts.forEach((start, n) => {
      const frame = before.slice(start, starts[n + 1]);
      if (!has(PASTE.library, noSpaces(frame.slice(0, 400))))
        code = frame.replace(new RegExp(PASTE.frame_heading, "m"), "");
    });
    code = [...code.matchAll(all(PASTE.arrow))].at(-1)?.[1] ?? code;
    return code.slice(0, 400).replace(all(PASTE.not_code), " ").trim().replace(/\s+/g, " ");
  }

  // phrases.py

  function occurs([first, ...rest], text, wordEnds, reach) {
    let start = text.indexOf(first);
    for (; start >= 0 && start <= reach; start = text.indexOf(first, start + 1)) {
      let end = start + first.length;
      for (const piece of rest) {
        const at = text.slice(end, end + PHRASES.gap).indexOf(piece);
        end = at >= 0 ? end + at + piece.length : text.length + 1;
      }
      if (wordEnds.has(end)) return true;
    }
    return false;
  }

  function matchPhrases(paste) {
    const showsJax = shows(paste, "jax");
    if (shows(paste, "foreign") && !showsJax) return [];
    const allowed = { "": true, "?": showsJax, "~": !paste.isError };
    const tokens = paste.message.toLowerCase().replaceAll("_", "").match(/[a-z0-9]+|\./g) ?? [];
    const text = tokens.join("");
    let length = 0;
    const wordEnds = new Set(tokens.map((token) => (length += token.length)));
    const reach = paste.isError ? PHRASES.reach : text.length;
    const line = failingLine(paste);
    const frames = noSpaces(paste.before).slice(-PHRASES.frames);
    const context = frames + noSpaces(line + paste.message.slice(0, 2000));

    const scores = new Map();
    for (const item of phrases) {
      const lengths = item.wordings
        .filter(([mark, pieces]) => allowed[mark] && occurs(pieces, text, wordEnds, reach))
        .map(([, pieces]) => pieces.join("").length);
      if (!lengths.length) continue;
      let score = item.fallback ? 1 : 10 + Math.max(...lengths);
      for (const [rule, subject] of [[item.failing_line, line], [item.clue, context]]) {
        if (rule && has(rule, subject)) score += PHRASES.clue;
        else if (rule) score = item.only_with_clue ? 0 : score - PHRASES.clue;
      }
      if (score) scores.set(item.id, score);
    }
    return ranked(scores);
  }

  // words.py

  const PLACES = ["jax", "nearer", "near", "beside", "elsewhere"];
  const own = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);
  const stemmer = new PorterStemmer();
  const stem = (word) => stemmer.stemWord(rewrite(word, WORDS.spelling));
  const wordsOf = (text) => text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const ignored = new Set(WORDS.ignore.split(/\s+/));
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const mass = (some) => sum(some.map((term) => own(index.rarity, term) ?? index.unknown));

  function terms(words) {
    const stems = words.map(stem);
    const found = [];
    for (let at = 0, size; at < words.length; at += size) {
      const meaning = (n) => own(index.meanings, stems.slice(at, at + n).join(" "));
      size = [3, 2].find((n) => at + n <= words.length && meaning(n)) ?? 1;
      if (size > 1 || !ignored.has(words[at])) found.push(meaning(size) ?? stems[at]);
    }
    return found;
  }

  function matchWords(text, mustNameJax = false) {
    const question = text.slice(-WORDS.longest);
    const words = wordsOf(rewrite(question.toLowerCase(), WORDS.notation));
    const found = terms(words);
    const mentioned = new Set([...found, ...[...words, ...wordsOf(question)].map(stem)]);
    const [namesJax, nearer, near, beside, elsewhere] = PLACES.map((place) =>
      index[place].some((term) => mentioned.has(term)),
    );
    if (!found.length || (!namesJax && (elsewhere || mustNameJax))) return [];

    const asked = [...new Set(found)].sort();
    const pairs = new Set(found.slice(1).map((term, n) => `${found[n]} ${term}`));
    const total = mass(asked);
    const closest = (phrasings) =>
      Math.max(
        ...phrasings.map(
          (some) => mass(some.filter((t) => asked.includes(t))) / Math.sqrt(total * mass(some)),
        ),
      );
    const scores = new Map();
    const sign = namesJax ? "jax" : beside ? "beside" : near ? "near" : "none";
    const fewest = sign === "none" ? Math.min(2, asked.length) : 1;
    let [mostExplained, nearest] = [0, 0];
    for (const item of index.items) {
      const shared = asked.filter((term) => Object.hasOwn(item.weights, term));
      const explained = sum(shared.map((term) => mass([term]) * item.weights[term])) / total;
      if (explained < WORDS.least || shared.length < fewest) continue;
      const uses = (term) => item.phrasings.filter((some) => some.includes(term)).length;
      const parts = {
        covered: shared.length / asked.length,
        usual: sum(shared.map((t) => (mass([t]) * uses(t)) / (uses(t) + WORDS.half))) / total,
        closest: closest(item.phrasings),
        pair: Math.min(2, item.pairs.filter((pair) => pairs.has(pair)).length),
      };
      const score = sum(Object.entries(WORDS.score).map(([part, weight]) => weight * parts[part]));
      scores.set(item.id, Math.round(score * 9973));
      mostExplained = Math.max(mostExplained, explained);
      nearest = Math.max(nearest, parts.closest);
    }
    if ((mostExplained + nearest) / 2 < WORDS.enough[sign]) return [];
    if (!(namesJax || nearer) && closest(index.general) > Math.max(nearest, WORDS.everyday)) return [];
    return ranked(scores);
  }

  // matcher.py

  return (text) => {
    const paste = readPaste(text);
    let names = matchPhrases(paste);
    if (shows(paste, "traceback")) return names.slice(0, rules.max_matches);
    if (!paste.isError) {
      const byWords = matchWords(paste.message, shows(paste, "report"));
      names = [...names.slice(0, 1), ...byWords, ...names.slice(1)];
    } else if (!names.length && inASentence(paste)) {
      names = matchWords(paste.before + paste.message, true);
    }
    return [...new Set(names)].slice(0, rules.max_matches);
  };
})(ERROR_DATA);
