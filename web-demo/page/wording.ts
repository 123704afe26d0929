// The report's remedies name the command line's flags. On the page they name its own controls.

const PHRASES: [phrase: RegExp, onPage: string][] = [
  [/give --dates dmy or mdy/g, "choose their order"],
  [/give --dates dmy/g, "choose Day first under Reading options"],
  [/give --dates mdy/g, "choose Month first under Reading options"],
  [/give --machines one/g, "choose One machine under Reading options"],
  [/give --machines separate/g, "choose Separate machines under Reading options"],
  [/, as in --row-period 1s/g, " under Reading options"],
  [/--row-period gives their spacing/g, "give their spacing under Reading options"],
  [/--columns/g, "the Columns field"],
  [/use gpulse compare/g, "open one and press Compare…"],
  [/export each by itself/g, "save each by itself, in the table of files"],
];

export function inPageTerms(text: string): string {
  return PHRASES.reduce((text, [phrase, onPage]) => text.replace(phrase, onPage), text);
}
