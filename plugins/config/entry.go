package config

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins"
)

// entry is what the items of every list of plugins have in common.
type entry struct {
	Place  yamlfile.Place
	Name   string         `json:"name"`
	Plugin plugins.Config `json:"plugin"`
}

// kinds holds the ways to open an entry, by their keys.
type kinds[P any] map[string]func() (P, error)

// entryOf is an item of a list of Ps.
type entryOf[P any] interface {
	Common() entry
	Kinds(log logrus.FieldLogger) kinds[P]
}

func (e entry) Common() entry { return e }

func (e entry) name(kind string) string {
	return cmp.Or(strings.TrimSpace(e.Name), strings.TrimSpace(e.Plugin.Name), kind)
}

// external returns the configuration of the entry's binary.
func (e entry) external(log logrus.FieldLogger) plugins.Config {
	e.Plugin.Name, e.Plugin.Logger = e.name("plugin"), log
	return e.Plugin
}

// written returns the kinds that an entry names. A bare key counts, since a kind may need no settings.
func (k kinds[P]) written(e entry) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k)), func(kind string) bool { return !e.Place.Has(kind) })
}

// checkList makes sure that each entry has one kind, and a name of its own.
func checkList[P any, E entryOf[P]](list []E) error {
	lines := map[string]int{}
	for _, item := range list {
		e, all := item.Common(), item.Kinds(nil)
		written := all.written(e)
		if len(written) == 0 {
			return e.Place.Errorf("", "it has no kind; add one of the keys %s", strings.Join(slices.Sorted(maps.Keys(all)), ", "))
		}
		if len(written) > 1 {
			return e.Place.Errorf("", `it has both %s and %s; begin an entry for each with "- "`, written[0], written[1])
		}
		name := e.name(written[0])
		if line, taken := lines[name]; taken {
			return e.Place.Errorf("name", "the entry on line %d is also named %q; give each a name of its own", line, name)
		}
		lines[name] = e.Place.Line("")
	}
	return nil
}

// openAll returns the host's plugins together with those of a checked list.
func openAll[P any, E entryOf[P]](o *opener, list []E, hosts map[string]P) (map[string]P, error) {
	opened := map[string]P{}
	maps.Copy(opened, hosts)
	for _, item := range list {
		e, all := item.Common(), item.Kinds(o.log)
		kind := all.written(e)[0]
		name := e.name(kind)
		if _, taken := opened[name]; taken {
			return nil, e.Place.Errorf("name", "the application has one of its own named %q; choose another name", name)
		}
		plugin, err := all[kind]()
		if err != nil {
			return nil, locateError(e.Place, job.Within(kind, asInvalid(err)))
		}
		if closer, ok := any(plugin).(io.Closer); ok {
			o.closers = append(o.closers, closer)
		}
		opened[name] = plugin
	}
	return opened, nil
}

// asInvalid lays any failure to open a plugin at its entry's door.
func asInvalid(err error) error {
	if _, explained := errors.AsType[*job.Error](err); explained {
		return err
	}
	return job.Invalid("", "%v", err)
}

// opener remembers what has to be closed.
type opener struct {
	log     logrus.FieldLogger
	closers []io.Closer
	once    sync.Once
}

// Close closes the plugins side by side, since one that hangs takes seconds. Later calls do nothing.
func (o *opener) Close() error {
	errs := make([]error, len(o.closers))
	o.once.Do(func() {
		var closing sync.WaitGroup
		for i, closer := range o.closers {
			closing.Go(func() { errs[i] = closer.Close() })
		}
		closing.Wait()
	})
	return errors.Join(errs...)
}
