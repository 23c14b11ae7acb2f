// What forms do: show the fields that apply, grow lists of rows, and put an error beside its field.
'use strict';
{
  /** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Input */

  /**
   * @param {ParentNode} within
   * @param {string} selector
   */
  const inputs = (within, selector = '[name]') => /** @type {Input[]} */ ([...within.querySelectorAll(selector)]);

  /** @param {string} name such as schedules[0].cron */
  const withoutRow = name => name.replace(/^\w+\[-?\d+\]\./, '');

  /** @param {ParentNode} within */
  function showWhatApplies(within) {
    for (const group of /** @type {NodeListOf<HTMLFieldSetElement>} */ (within.querySelectorAll('[data-when]'))) {
      const [name, values] = (group.dataset.when ?? '').split(':');
      const scope = /** @type {Element} */ (group.closest('[data-row], form'));
      const chosen = inputs(scope, 'select, :checked').find(input => input.name && withoutRow(input.name) === name);
      group.hidden = group.disabled = !chosen || !values.split(' ').includes(chosen.value);
    }
  }

  /**
   * Rows are numbered as the API will count them, so that its errors name the right one.
   * @param {HTMLElement} list
   */
  function renumber(list) {
    /** @type {NodeListOf<HTMLElement>} */ (list.querySelectorAll('[data-row]')).forEach((row, i) => {
      row.dataset.field = `${list.dataset.rows}[${i}]`;
      inputs(row).forEach(input => input.name = `${row.dataset.field}.${withoutRow(input.name)}`);
    });
  }

  document.addEventListener('click', event => {
    const button = /** @type {Element} */ (event.target).closest('[data-add], [data-remove]');
    const list = /** @type {HTMLElement | null | undefined} */ (button?.closest('[data-rows]'));
    if (!button || !list) return;
    if (button.matches('[data-add]')) {
      const template = /** @type {HTMLTemplateElement} */ (list.querySelector('template'));
      const row = /** @type {Element} */ (document.importNode(template.content, true).firstElementChild);
      template.before(row);
      renumber(list);
      showWhatApplies(row);
      htmx.process(row);
      inputs(row, '[name]:not([type=hidden])')[0].focus();
    } else {
      button.closest('[data-row]')?.remove();
      renumber(list);
      /** @type {HTMLElement} */ (list.querySelector('[data-add]')).focus();
    }
    unsaved = true;
    list.dispatchEvent(new Event('change'));
  });

  // What is asked for as one types needs neither empty values nor the rows' numbers, and a URL has no room for parameters.
  document.addEventListener('htmx:configRequest', ({ detail }) => {
    if (detail.verb !== 'get') return;
    for (const [name, value] of [...detail.formData]) {
      detail.formData.delete(name);
      if (value !== '' && withoutRow(name) !== 'params') detail.formData.set(withoutRow(name), value);
    }
  });

  /** @param {Element} form */
  function clearErrors(form) {
    form.querySelectorAll('#problem').forEach(error => error.remove());
    for (const input of form.querySelectorAll('[aria-invalid]')) {
      input.removeAttribute('aria-invalid');
      input.removeAttribute('aria-describedby');
    }
  }

  /**
   * Finds the input or the row that a path names, or failing that the nearest that holds it.
   * @param {Element} form
   * @param {string} path
   * @returns {HTMLElement | undefined}
   */
  function locate(form, path) {
    const shown = inputs(form, '[name]:enabled:not([type=hidden])');
    const found = shown.find(input => input.name === path) ??
      /** @type {HTMLElement | null} */ (form.querySelector(`[data-field="${CSS.escape(path)}"]`)) ??
      shown.find(input => input.name.startsWith(path + '.'));
    const outer = path.replace(/(\.[^.]*?|\[\d+\])$/, '');
    return found ?? (outer === path ? undefined : locate(form, outer));
  }

  /**
   * @param {Element} form
   * @param {Problem} problem
   */
  function showError(form, { field, message }) {
    const error = Object.assign(document.createElement('span'), { id: 'problem', className: 'error', role: 'alert', textContent: message });
    const place = field ? locate(form, field) : undefined;
    const holder = place?.closest('.field') ?? (place?.matches('[data-field]') ? place : undefined);
    if (!place || !holder) {
      const actions = /** @type {Element} */ (form.querySelector(':scope > .actions'));
      actions.matches('.sticky') ? actions.prepend(error) : actions.before(error);
      return;
    }
    holder.append(error);
    reveal(place);
    if (place.matches('[name]')) {
      place.ariaInvalid = 'true';
      place.setAttribute('aria-describedby', error.id);
    }
    place.focus({ preventScroll: true });
    error.scrollIntoView({ block: 'center' });
  }

  /** @param {Element} element */
  function reveal(element) {
    for (let fold = element.closest('details'); fold; fold = fold.parentElement?.closest('details') ?? null) fold.open = true;
  }

  /** @param {CustomEvent<Exchange>} event */
  function failed({ detail: { xhr, elt, target, requestConfig } }) {
    const { offline, signedOut } = document.body.dataset;
    /** @type {Problem} */
    const problem = xhr.getResponseHeader('Belfry-Console') ? JSON.parse(xhr.responseText)
      : { field: '', message: `${xhr.status && xhr.status <= 403 ? signedOut : offline} ${xhr.status >= 400 ? `(HTTP ${xhr.status})` : ''}` };
    const reading = target.id === 'live';
    if (target.matches('.preview, .sketch')) {
      target.replaceChildren(Object.assign(document.createElement('p'), { className: 'error', textContent: problem.message }));
    } else if (elt.matches('form') && !reading) {
      showError(elt, problem);
    } else if (reading || requestConfig.verb === 'post' || elt.matches('[data-open]')) { // suggestions can be done without
      document.dispatchEvent(new CustomEvent('problem', { detail: { message: problem.message, reading } }));
    }
  }

  document.addEventListener('htmx:responseError', failed);
  document.addEventListener('htmx:sendError', failed);
  document.addEventListener('htmx:timeout', failed);
  // The host's own middleware may have answered with its sign-in page.
  document.addEventListener('htmx:beforeOnLoad', event => {
    if (event.detail.xhr.getResponseHeader('Belfry-Console')) return;
    event.preventDefault();
    failed(event);
  });
  document.addEventListener('htmx:beforeRequest', ({ detail }) => detail.elt.matches('form') && clearErrors(detail.elt));
  document.addEventListener('invalid', event => reveal(/** @type {Element} */ (event.target)), true);

  // A dialog opens afresh, and keeps no secret or password once it is closed.
  document.addEventListener('close', event => {
    const dialog = /** @type {Element} */ (event.target);
    dialog.querySelector('.secret')?.remove();
    dialog.querySelector('form')?.reset();
    dialog.querySelector('.preview')?.replaceChildren();
    clearErrors(dialog);
    showWhatApplies(dialog);
  }, true);
  document.addEventListener('htmx:afterSwap', ({ detail }) => detail.elt.matches('dialog') && showWhatApplies(detail.elt));

  // In the dialog that starts a run, the text and the choice above it always agree.
  document.addEventListener('input', event => {
    const input = /** @type {Input} */ (event.target);
    if (!input.form?.matches('#run form')) return;
    const params = /** @type {HTMLTextAreaElement} */ (input.form.elements.namedItem('params'));
    const use = /** @type {RadioNodeList} */ (input.form.elements.namedItem('use'));
    if (input === params) use.value = 'typed';
    if (use.value === 'stored') params.value = params.defaultValue;
    showWhatApplies(input.form);
  });

  let unsaved = false;
  document.addEventListener('input', event => {
    const input = /** @type {Input} */ (event.target);
    unsaved ||= input.closest('[data-guard]') !== null;
    input.closest('.folded')?.setAttribute('data-changed', ''); // its summary is that of the stored values
    if (input.form && input.matches('select, [type=checkbox], [type=radio]')) showWhatApplies(input.form);
  });
  document.addEventListener('htmx:beforeOnLoad', ({ detail }) => unsaved &&= !detail.xhr.getResponseHeader('HX-Redirect'));
  document.querySelector('[data-guard] [data-close]')?.addEventListener('click', () => unsaved = false);
  addEventListener('beforeunload', event => unsaved && event.preventDefault());
  addEventListener('pagehide', () => unsaved = false);

  document.addEventListener('focusin', event => {
    const zones = document.getElementById('zones');
    if (zones && !zones.firstChild && /** @type {Element} */ (event.target).matches('[list=zones]')) {
      const names = new Set([Intl.DateTimeFormat().resolvedOptions().timeZone, 'UTC', ...Intl.supportedValuesOf('timeZone')]);
      zones.append(...[...names].map(name => new Option(name)));
    }
  });

  /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('[data-rows]')).forEach(renumber);
  showWhatApplies(document);
  document.querySelector(`[id="${CSS.escape(location.hash.slice(1))}"] > details`)?.setAttribute('open', '');
}
