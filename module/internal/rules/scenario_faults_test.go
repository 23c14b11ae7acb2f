package rules_test

import (
	"errors"
	"fmt"
)

// The commands that move the time, and that make trouble.

func (w *world) wait(a *args) func() error {
	end := w.Now + a.duration(a.next()).Milliseconds()
	return func() error {
		w.showTime = true
		if err := w.RunUntil(end); err != nil {
			return err
		}
		return w.Revisit(w.executor.ID)
	}
}

// outage lets time pass without a node.
func (w *world) outage(a *args) func() error {
	length := a.duration(a.next())
	return func() error {
		w.Now += length.Milliseconds()
		w.Facts.OutageAt = w.Now
		w.showTime = true
		return nil
	}
}

func (w *world) setNode(a *args) func() error {
	facts := w.Facts
	switch word := a.next(); word {
	case "holds", "fires":
		facts.Firing = word == "fires"
	case "has-channel", "lacks-channel":
		facts.Alerting = word == "has-channel"
	case "is-behind":
		facts.Behind = true
	default:
		a.fail(fmt.Errorf("a node cannot be told %q", word))
	}
	return func() error {
		w.Facts = facts
		return nil
	}
}

func (w *world) makeUnreadable(a *args) func() error {
	j := w.jobArg(a)
	return func() error {
		w.Unreadable[j.id] = errors.New("a later version has saved it")
		return nil
	}
}

func (w *world) damage(a *args) func() error {
	j := w.jobArg(a)
	return func() error {
		w.Store.DamageCursors(j.id)
		return nil
	}
}

// mend takes away the reason why a job is unreadable or set aside.
func (w *world) mend(a *args) func() error {
	j := w.jobArg(a)
	return func() error {
		delete(w.Unreadable, j.id)
		return w.TryAgain(j.id)
	}
}

func (w *world) takeBackup(*args) func() error {
	return func() error {
		w.backup = w.Store.Snapshot()
		return nil
	}
}

func (w *world) rollBack(a *args) func() error {
	unnoticed := a.flag("unnoticed")
	return func() error {
		w.Store.RollBack(w.backup)
		if unnoticed {
			return nil
		}
		return w.AfterRollback()
	}
}

func (w *world) restore(*args) func() error {
	return func() error {
		w.Store.RollBack(w.backup)
		cancelled, err := w.AfterRestore()
		for _, id := range cancelled {
			w.say("the operator is told of %d", id)
		}
		return err
	}
}

func (w *world) setClockBack(a *args) func() error {
	by, followed := a.duration(a.next()).Milliseconds(), a.flag("followed")
	return func() error {
		w.showTime = true
		if followed {
			w.Now -= by
			return nil
		}
		return w.SetClockBack(by)
	}
}
