// What every page does: refresh its live part, open dialogs, copy, select rows and show notices.
'use strict';
{
  const pollEvery = 4000;
  const noticeKey = 'belfry-notice';

  /** @param {string} id */
  const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

  /** @type {number | undefined} */
  let toastTimer;

  /**
   * A failure stays until it is clicked or replaced.
   * @param {string} text
   * @param {boolean} failed
   */
  function toast(text, failed) {
    const box = byId('toast');
    box.textContent = text;
    box.className = failed ? 'bad' : '';
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => box.replaceChildren(), failed ? 20000 : 4000);
  }

  // A browser may keep a page alive for Back, even with no-store. It would come back stale, and with its secrets.
  addEventListener('pagehide', event => event.persisted && document.body.replaceChildren());
  addEventListener('pageshow', event => event.persisted && location.reload());

  // The history would otherwise keep the password that this page answers, and send it again on a reload.
  const address = document.querySelector('.gate')?.getAttribute('data-address');
  if (address) history.replaceState(null, '', address);

  /** An action has changed what the page shows, so the next refresh is not held back. */
  let changed = false;

  function refresh() {
    if (!document.querySelector('#live.htmx-request, .filters.htmx-request')) byId('live')?.dispatchEvent(new Event('refresh'));
  }

  function refreshAfterAction() {
    changed = true;
    refresh();
  }

  // A finger leaves a hover behind it, and so does a mouse that was put down.
  let mouseAt = -Infinity;
  document.addEventListener('pointermove', event => mouseAt = event.pointerType === 'mouse' ? event.timeStamp : -Infinity);

  /** Rows must not move under the mouse, nor a selection be lost, nor a button go while its action is under way. */
  function inUse() {
    const selection = getSelection();
    return performance.now() - mouseAt < 20000 && document.querySelector('[data-hold]:hover') ||
      document.querySelector('dialog[open], [data-select]:checked, #live .htmx-request') ||
      selection && !selection.isCollapsed && byId('live').contains(selection.anchorNode);
  }

  setInterval(() => document.querySelector('#live[data-poll]') && !document.hidden && !inUse() && refresh(), pollEvery);

  /**
   * @param {Element} live
   * @returns {[string, HTMLElement][]} what takes the keyboard, each with what it is known by in the next version of the page
   */
  function stops(live) {
    return [.../** @type {NodeListOf<HTMLElement>} */ (live.querySelectorAll('a:not([tabindex]), button, input, summary, [tabindex="0"]'))]
      .map((stop, i) => [stop.id || stop.getAttribute('href') || stop.getAttribute('hx-post') || String(i), stop]);
  }

  /** @param {Element} live */
  const scrollers = live => [...live.querySelectorAll('pre, .diff, .graph')];

  const tickBoxes = () => /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll('[data-select]')]);

  /** @param {(box: HTMLInputElement) => boolean} isTicked */
  function select(isTicked) {
    const boxes = tickBoxes();
    if (!boxes.length) return;
    boxes.forEach(box => box.checked = isTicked(box));
    const selected = boxes.filter(box => box.checked).length;
    Object.assign(byId('select-all'), { checked: selected === boxes.length, indeterminate: selected > 0 && selected < boxes.length });
    const count = /** @type {HTMLElement} */ (document.querySelector('[data-count]'));
    count.textContent = count.dataset.count?.replace('%s', String(selected)) ?? '';
    byId('selection').hidden = selected === 0;
  }

  /** @type {{focus?: string, scrolls: number[][], ticked: string[]}} */
  let place = { scrolls: [], ticked: [] };
  let answersChange = false;

  document.addEventListener('htmx:beforeRequest', ({ detail }) => {
    if (detail.target.id === 'live') [answersChange, changed] = [changed || detail.elt.id !== 'live', false];
  });

  document.addEventListener('htmx:beforeSwap', event => {
    const live = event.detail.target;
    if (live.id !== 'live' || event.detail.xhr.status !== 200) return;
    byId('stale').hidden = true;
    // Even the refresh after an action waits for a dialog or a request that belongs to the rows.
    if (event.detail.requestConfig.elt === live && document.querySelector('#live dialog[open], #confirm[open], #live .htmx-request')) {
      changed ||= answersChange;
      event.preventDefault();
      return;
    }
    // The page may have come into use while the answer was on its way.
    if (!answersChange && inUse()) event.preventDefault();
    place = {
      focus: stops(live).find(([, stop]) => stop === document.activeElement)?.[0],
      scrolls: scrollers(live).map(box => [box.scrollLeft, box.scrollTop]),
      ticked: tickBoxes().filter(box => box.checked).map(box => box.id),
    };
    setTimeout(() => changed && refresh());
  });

  document.addEventListener('close', () => changed && refresh(), true);

  // What has been fetched for a dialog is shown, so a token cannot arrive in a closed one and stay there.
  document.addEventListener('htmx:afterSwap', event => {
    const swapped = /** @type {Element} */ (event.target);
    if (swapped.matches('dialog, dialog > form')) swapped.closest('dialog')?.showModal();
  });

  document.addEventListener('htmx:afterSwap', ({ detail }) => {
    if (detail.target.id !== 'live') return;
    select(box => place.ticked.includes(box.id));
    scrollers(byId('live')).forEach((box, i) => place.scrolls[i] && box.scrollTo(place.scrolls[i][0], place.scrolls[i][1]));
    if (document.activeElement === document.body) stops(byId('live')).find(([key]) => key === place.focus)?.[1].focus({ preventScroll: true });
  });

  // forms.js says what went wrong, where it has no field to say it beside.
  document.addEventListener('problem', ({ detail }) => {
    if (detail.reading) {
      byId('stale').hidden = false;
      /** @type {Element} */ (byId('stale').querySelector('[data-why]')).textContent = detail.message;
    } else {
      toast(detail.message, true);
      refreshAfterAction(); // part of an action on a selection may have been done
    }
  });

  document.addEventListener('htmx:beforeOnLoad', ({ detail: { xhr, elt } }) => {
    // Also after a failure, as the action may have been done for some of the jobs.
    if (elt.closest('#selection') && xhr.getResponseHeader('Belfry-Console')) select(() => false);
    const notice = xhr.getResponseHeader('Belfry-Notice');
    if (notice === null) return;
    if (xhr.getResponseHeader('HX-Redirect') || xhr.getResponseHeader('HX-Refresh')) {
      sessionStorage.setItem(noticeKey, decodeURIComponent(notice));
      return;
    }
    if (xhr.status === 204) elt.closest('dialog')?.close();
    toast(decodeURIComponent(notice), false);
    refreshAfterAction();
  });
  toast(sessionStorage.getItem(noticeKey) ?? '', false);
  sessionStorage.removeItem(noticeKey);

  document.addEventListener('htmx:confirm', event => {
    const { question, elt, issueRequest } = event.detail;
    if (!question) return;
    event.preventDefault();
    const dialog = /** @type {HTMLDialogElement} */ (byId('confirm'));
    const yes = /** @type {HTMLElement} */ (dialog.querySelector('.primary'));
    byId('confirm-text').textContent = question;
    yes.textContent = elt.textContent;
    yes.classList.toggle('danger', elt.matches('.danger'));
    dialog.returnValue = '';
    dialog.onclose = () => dialog.returnValue === 'yes' && issueRequest(true);
    dialog.showModal();
  });

  /**
   * The clipboard's own interface is missing on sites without TLS.
   * @param {string} text
   */
  function copy(text) {
    document.addEventListener('copy', event => {
      event.clipboardData?.setData('text/plain', text);
      event.preventDefault();
    }, { once: true });
    if (document.execCommand('copy')) toast(document.body.dataset.copied ?? '', false);
  }

  document.addEventListener('click', event => {
    const target = /** @type {Element} */ (event.target);
    const button = target.closest('button');
    if (target.id === 'toast') target.replaceChildren();
    if (!button) return;
    const { open, name, close, copy: text } = button.dataset;
    if (open && !button.matches('[hx-get]')) {
      const dialog = /** @type {HTMLDialogElement} */ (byId(open));
      if (name) /** @type {HTMLInputElement} */ (dialog.querySelector('[name=name]')).value = name;
      dialog.showModal();
    }
    if (close !== undefined) button.closest('dialog')?.close();
    if (text !== undefined) copy(text);
    if (button.matches('.menu')) button.ariaExpanded = String(button.ariaExpanded !== 'true');
  });

  document.addEventListener('change', event => {
    const target = /** @type {HTMLInputElement} */ (event.target);
    if (target.matches('[data-select-all]')) select(() => target.checked);
    if (target.matches('[data-select]')) select(box => box.checked);
  });

  document.addEventListener('keydown', event => {
    const search = /** @type {HTMLElement | null} */ (document.querySelector('[aria-keyshortcuts="/"]'));
    if (event.key === '/' && search && !/** @type {Element} */ (event.target).matches('input, textarea, select')) {
      event.preventDefault();
      search.focus();
    }
  });
}
