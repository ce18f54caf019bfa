// The data of a new job: what the user has asked for, and what the service has made of it.
//
// This is the one owner of that state. The form only tells it of changes and shows it. Every change
// makes the reading out of date, and a job starts only from a reading that is not.

import { quotedIn } from "./dom.js";
import { readOptions } from "./options.js";
import { discard, keep, postDataset, untilRead } from "./uploads.js";

const BLANK = { file: null, labels: "", labelFile: null, options: {}, kinds: new Map() };

const sheetOf = ({ options }) => readOptions(options).sheet;
const isMissing = (error, dataset) => error.code === "dataset_not_found" && error.message.includes(dataset?.id);
const deleted = (name) => new Error(`${name ?? "The dataset"} has been deleted, perhaps in another tab. Choose its file again.`);

// What is asked of one file, and the dataset or the refusal that came of it.
class Reading {
  dataset = null;
  error = null;
  #answered = null;
  #sheet;

  constructor(asked) {
    this.asked = asked;
  }

  get answered() {
    return this.#answered === this.asked;
  }

  get ready() {
    return this.answered && !this.error;
  }

  // A stored dataset, which stands for the file.
  adopt(dataset, asked) {
    [this.dataset, this.asked, this.#sheet] = [dataset, asked, dataset && sheetOf(asked)];
  }

  // A dataset replaces only an earlier reading of the same rows. Any other may be wanted again.
  async answer(read) {
    const asked = this.asked;
    try {
      const [before, sheet, dataset] = [this.dataset, this.#sheet, await read(asked)];
      [this.dataset, this.error, this.#sheet] = [dataset, null, sheetOf(asked)];
      const sameRows = before && before.sha256 === dataset?.sha256 && sheet === this.#sheet;
      if (sameRows && before.id !== dataset.id) await discard(before.id);
    } catch (error) {
      this.error = error;
    }
    this.#answered = asked;
  }
}

export class Draft {
  train;
  test = new Reading({ file: null, options: {} });
  progress = null; // in words, while a file is being read
  #wanted = false;
  #show;
  #showReading;
  #showStored;
  #blank;

  // `blank` is what is asked of a new file. `show` is called after every change, `showReading` is
  // awaited for each new training dataset, and `showStored` is told of a first one that is not read yet.
  constructor(blank, { show, showReading, showStored }) {
    [this.#show, this.#showReading, this.#showStored] = [show, showReading, showStored];
    this.#blank = { ...BLANK, ...blank };
    this.train = new Reading(this.#blank);
  }

  get hasData() {
    return Boolean(this.train.asked.file ?? this.train.dataset);
  }

  get ready() {
    return this.progress === null && this.train.ready && (!this.test.asked.file || this.test.ready);
  }

  // What `open` needs in order to go on with the test file, once the file itself is out of reach.
  get savedTest() {
    const { asked, dataset, ready } = this.test;
    const stored = dataset && (ready || !(asked.file instanceof File)) ? { id: dataset.id, sha256: dataset.sha256 } : null;
    return asked.file && { name: asked.file.name, options: asked.options, stored };
  }

  // A stored dataset, with how it was read. Its label file is `true`, as it is not at hand.
  async open(dataset, asked, test) {
    this.train.adopt(dataset, { ...BLANK, ...asked });
    if (test) this.test.adopt(test.stored, { file: { name: test.name }, options: test.options });
    await this.#busy(() => this.train.answer(() => this.#shown(untilRead(dataset), dataset.state === "ready")));
    if (this.#wanted || (test && this.train.ready)) await this.read();
  }

  isAnother(file) {
    return this.hasData && file.name !== (this.train.asked.file ?? this.train.dataset).name;
  }

  // Another file is a fresh start. The same one, mended, keeps all but its encoding.
  choose(file, labelFile) {
    const [{ asked }, same] = [this.train, !this.isAnother(file)];
    const kept = same ? { ...asked, options: { ...asked.options, encoding: "" } } : this.#blank;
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

  removeTest() {
    discard(this.test.dataset?.id);
    this.changeTest({ file: null, options: {} });
    return this.read();
  }

  // Reads again whichever dataset the error says is gone. False if it is about neither.
  async recover(error) {
    if (isMissing(error, this.train.dataset)) this.change({});
    else if (isMissing(error, this.test.dataset)) this.changeTest({});
    else return false;
    await this.read();
    return true;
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
    const { asked, error } = this.train;
    if (!error) return;
    // A kind was set for a column that has since become a label, or is not on this sheet.
    const named = error.code === "unknown_column" && quotedIn(error.message)[0]?.replace(/…$/, "");
    const gone = (column) => column === named || (named.length >= 60 && column.startsWith(named));
    if (named && [...asked.kinds.keys()].some(gone)) {
      this.change({ kinds: new Map([...asked.kinds].filter(([column]) => !gone(column))) });
      this.#wanted = true;
    }
  }

  async #post({ file, labels, labelFile, options, kinds }) {
    const given = readOptions(options);
    const columns = { ...given.columns, ...Object.fromEntries(kinds) };
    const before = this.train.dataset;
    const data = file ? { file } : { source: before.id, name: before.name, keep_label_file: labelFile === true };
    if (file && labelFile === true) throw new Error("Choose the label file again, or remove it.");
    const fields = { ...data, labels: labels.trim(), label_file: labelFile instanceof File && labelFile };
    const onStored = before ? null : this.#showStored;
    return postDataset({ ...fields, options: JSON.stringify({ ...given, columns }) }, (text) => this.#say(text), { onStored }).catch((error) => {
      throw isMissing(error, before) ? deleted(before.name) : error;
    });
  }

  async #readTest({ file, options }) {
    if (!file) return null;
    const [train, before] = [this.train.dataset, this.test.dataset];
    const atHand = file instanceof File;
    if (!atHand && !before) throw new Error(`${file.name} had not been read when you left the page. Choose it again, or remove it.`);
    const data = atHand ? { file } : { source: before.id, name: file.name };
    const fields = { ...data, options: JSON.stringify({ ...readOptions(options), like: train.id }) };
    const test = await postDataset(fields, (text) => this.#say(`Test file: ${text}`), { isTest: true }).catch((error) => {
      if (isMissing(error, train)) {
        this.change({});
        this.#wanted = true;
        throw new Error("It waits for the training data, which has to be read again.");
      }
      throw isMissing(error, before) ? deleted(file.name) : error;
    });
    // Of a stored dataset, the page knows only the commonest labels.
    const sameLabels = Object.entries(train.label_counts).every(([name, count]) => test.label_counts[name] === count);
    if (test.sha256 !== train.sha256 || test.rows !== train.rows || !sameLabels) return test;
    await discard(test.id);
    throw new Error("These are the training rows. Choose another file, or name another worksheet in the option `sheet`.");
  }
}
