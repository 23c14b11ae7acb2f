package sim

import (
	"context"
	"slices"
	"time"

	"github.com/belfryhq/belfry/internal/wait"
)

func onNode(strike func(*world, *host)) func(*world) (string, func()) {
	return func(w *world) (string, func()) {
		h := pick(w.scheduler, w.hosts)
		if h == w.survivor {
			return "", nil
		}
		return h.name, func() {
			if w.oneIn(2) { // just before a commit, or just after
				wait.For(w.ctx, h.committing, 0)
				wait.For(w.ctx, h.committing, time.Second)
				w.net.travel()
			}
			strike(w, h)
		}
	}
}

func (w *world) crashNode(h *host) {
	if w.oneIn(3) { // its machine goes, so the database hears nothing
		w.net.cuts = append(w.net.cuts, [2]*process{h.process, w.db.process})
	}
	h.kill()
	w.outlast()
	w.restartNode(h)
}

func (w *world) restartNode(h *host) {
	h.kill()
	w.hosts[h.number] = w.startHost(h.number)
	w.sleep(time.Second)
}

func (w *world) stopNode(h *host) {
	h.stop(w.between(0, 10*time.Second))
	h.kill()
	w.outlast()
	w.restartNode(h)
}

func (w *world) freezeNode(h *host) { w.freeze(h.process) }

func (w *world) freeze(p *process) {
	p.frozen = true
	w.outlast()
	p.thaw()
}

func (w *world) cut(p *process, from ...*host) {
	var cuts [][2]*process
	for _, h := range from {
		cuts = append(cuts, [2]*process{p, h.process})
	}
	w.net.cuts = append(w.net.cuts, cuts...)
	w.outlast()
	w.net.cuts = slices.DeleteFunc(w.net.cuts, func(cut [2]*process) bool { return slices.Contains(cuts, cut) })
}

// mixVersions has a job saved with a setting that the node does not know, until the node is upgraded.
func (w *world) mixVersions(h *host) {
	h.older = true
	s := w.anySubject()
	s.definition.Owner = "a later version"
	_ = w.edit(s) // it may come to this very node
	w.outlast()
	w.outlast()
	h.stop(5 * time.Second)
	w.restartNode(h)
}

// onInstance chooses a Go executor, an XXL-JOB one or the HTTP target, and gives the way to start it again.
func onInstance(strike func(w *world, p *process, restart func())) func(*world) (string, func()) {
	return func(w *world) (string, func()) {
		n := w.random.IntN(len(w.goInstances))
		p, restart := w.target, func() { w.target = w.newProcess("target") }
		switch w.random.IntN(5) {
		case 0, 1:
			p, restart = w.goInstances[n].process, func() { w.goInstances[n] = w.startGoInstance(n) }
		case 2, 3:
			p, restart = w.xxlInstances[n].process, func() { w.xxlInstances[n] = w.startXXLInstance(n) }
		}
		return p.name, func() { strike(w, p, restart) }
	}
}

func (w *world) crashInstance(p *process, restart func()) {
	p.kill()
	w.outlast()
	restart()
}

func (w *world) stopInstance() (string, func()) {
	n := w.random.IntN(len(w.goInstances))
	i := w.goInstances[n]
	return i.name, func() {
		var stopped bool
		i.Go(func() {
			ctx, cancel := context.WithTimeout(i.ctx, w.between(0, 10*time.Second))
			defer cancel()
			i.stop(ctx)
			stopped = true
		})
		w.await(time.Minute, func() bool { return stopped })
		w.crashInstance(i.process, func() { w.goInstances[n] = w.startGoInstance(n) })
	}
}
