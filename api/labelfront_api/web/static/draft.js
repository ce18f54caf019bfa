// The data of a new job: what the user has asked for, and what the service has made of it.
//
// This is the one owner of that state. The form only tells it of changes and shows it. Every change
// makes the reading out of date, and a job starts only from a reading that is not.

import { quotedIn } from "./dom.js";
import { readOptions } from "./options.js";
import { discard, discardOthers, keep, postDataset, untilRead } from "./uploads.js";

const BLANK = { file: null, labels: "", labelFile: null, options: {}, kinds: new Map() };

// What is asked of one file, and the dataset or the refusal that came of it.
class Reading {
  dataset = null;
  error = null;
  #answered = null;

  constructor(asked) {
    this.asked = asked;
  }

  get answered() {
    return this.#answered === this.asked;
  }

  get ready() {
    return this.answered && !this.error;
  }

  async answer(read) {
    const asked = this.asked;
    try {
      const [before, dataset] = [this.dataset, await read(asked)];
      [this.dataset, this.error] = [dataset, null];
      if (before?.id !== dataset?.id) await discard(before?.id);
    } catch (error) {
      this.error = error;
    }
    this.#answered = asked;
  }
}

export class Draft {
  train = new Reading(BLANK);
  test = new Reading({ file: null, options: {} });
  progress = null; // in words, while a file is being read
  #wanted = false;
  #show;
  #showReading;

  // `show` is called after every change, and `showReading` is awaited for each new training dataset.
  constructor(show, showReading) {
    [this.#show, this.#showReading] = [show, showReading];
  }

  get hasData() {
    return Boolean(this.train.asked.file ?? this.train.dataset);
  }

  get ready() {
    return this.progress === null && this.train.ready && (!this.test.asked.file || this.test.ready);
  }

  // A stored dataset, with how it was read. Its label file is `true`, as it is not at hand.
  async open(dataset, asked) {
    this.train.asked = { ...BLANK, ...asked };
    this.train.dataset = dataset;
    await this.#busy(() => this.train.answer(() => this.#shown(untilRead(dataset), dataset.state === "ready")));
    if (this.#wanted) await this.read();
  }

  // Another file is a fresh start. The same one, mended, keeps all but its encoding.
  choose(file, labelFile) {
    const { asked, dataset } = this.train;
    const same = !this.hasData || file.name === (asked.file ?? dataset).name;
    const kept = same ? { ...asked, options: { ...asked.options, encoding: "" } } : BLANK;
    if (!same) this.changeTest({ file: null, options: {} });
    this.change({ ...kept, file, labelFile: labelFile ?? kept.labelFile });
    return this.read();
  }

  change(changes) {
    this.train.asked = { ...this.train.asked, ...changes };
    this.#show();
  }

  changeTest(changes) {
    this.test.asked = { ...this.test.asked, ...changes };
    this.#show();
  }

  // One reading runs at a time. Whatever is asked meanwhile is taken up by one more.
  async read() {
    this.#wanted = true;
    if (this.progress !== null || !this.hasData) return;
    await this.#busy(async () => {
      while (this.#wanted) {
        this.#wanted = false;
        if (!this.train.ready) await this.#readTraining();
        if (this.train.ready && !this.test.ready) await this.test.answer((asked) => this.#readTest(asked));
      }
    });
  }

  // The job has them now.
  keep() {
    for (const { dataset } of [this.train, this.test]) keep(dataset?.id);
  }

  async #busy(work) {
    this.#say("Reading…");
    await work().finally(() => this.#say(null));
  }

  #say(progress) {
    this.progress = progress;
    this.#show();
  }

  async #shown(reading, already) {
    const dataset = await reading;
    if (!already) await this.#showReading(dataset);
    return dataset;
  }

  async #readTraining() {
    await this.train.answer((asked) => this.#shown(this.#post(asked)));
    this.changeTest({}); // it is read like the training data
    const { asked, error, dataset } = this.train;
    if (!error) return discardOthers(dataset, this.test.dataset?.id);
    // A kind was set for a column that has since become a label, or is not on this sheet.
    const named = error.code === "unknown_column" && quotedIn(error.message)[0]?.replace(/…$/, "");
    const gone = (column) => column === named || (named.length >= 60 && column.startsWith(named));
    if (named && [...asked.kinds.keys()].some(gone)) {
      this.change({ kinds: new Map([...asked.kinds].filter(([column]) => !gone(column))) });
      this.#wanted = true;
    }
  }

  #post({ file, labels, labelFile, options, kinds }) {
    const given = readOptions(options);
    const columns = { ...given.columns, ...Object.fromEntries(kinds) };
    const { id, name } = this.train.dataset ?? {};
    const data = file ? { file } : { source: id, name, keep_label_file: labelFile === true };
    if (file && labelFile === true) throw new Error("Choose the label file again, or remove it.");
    const fields = { ...data, labels: labels.trim(), label_file: labelFile instanceof File && labelFile };
    return postDataset({ ...fields, options: JSON.stringify({ ...given, columns }) }, (text) => this.#say(text));
  }

  async #readTest({ file, options }) {
    if (!file) return null;
    const train = this.train.dataset;
    const fields = { file, options: JSON.stringify({ ...readOptions(options), like: train.id }) };
    const test = await postDataset(fields, (text) => this.#say(`Test file: ${text}`));
    // Of a stored dataset, the page knows only the commonest labels.
    const sameLabels = Object.entries(train.label_counts).every(([name, count]) => test.label_counts[name] === count);
    if (test.sha256 !== train.sha256 || test.rows !== train.rows || !sameLabels) return test;
    await discard(test.id);
    throw new Error("These are the training rows. Choose another file, or name another worksheet in the option `sheet`.");
  }
}
