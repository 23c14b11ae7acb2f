// What the console's scripts find on a page.

import type Htmx from 'htmx.org';
import Plot = require('uplot');

declare global {
  const htmx: typeof Htmx;
  export import uPlot = Plot;

  /** A failure, as respond.go sends it. */
  interface Problem {
    field: string;
    message: string;
  }

  interface Exchange {
    elt: HTMLElement;
    target: HTMLElement;
    xhr: XMLHttpRequest;
    requestConfig: { verb: string; elt: HTMLElement };
  }

  interface DocumentEventMap {
    'htmx:confirm': CustomEvent<{ elt: HTMLElement; question: string | null; issueRequest(confirmed: boolean): void }>;
    'htmx:configRequest': CustomEvent<{ verb: string; formData: FormData }>;
    'htmx:beforeRequest': CustomEvent<Exchange>;
    'htmx:beforeOnLoad': CustomEvent<Exchange>;
    'htmx:beforeSwap': CustomEvent<Exchange>;
    'htmx:afterSwap': CustomEvent<Exchange>;
    'htmx:responseError': CustomEvent<Exchange>;
    'htmx:sendError': CustomEvent<Exchange>;
    'htmx:timeout': CustomEvent<Exchange>;
    problem: CustomEvent<{ message: string; reading: boolean }>;
  }
}
