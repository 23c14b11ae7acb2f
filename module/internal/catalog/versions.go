package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// jobVersions is the versions that live code has of one job, under all its names.
type jobVersions []version

// groupVersions joins the versions that have one name, or that renamed_from links. They come in the order of their keys.
func groupVersions(versions []version) ([]jobVersions, error) {
	sameAs := map[string]string{}
	root := func(name string) string {
		key := store.Key(name)
		for sameAs[key] != "" {
			key = sameAs[key]
		}
		return key
	}
	for _, v := range versions {
		if v.RenamedFrom != "" && root(v.RenamedFrom) != root(v.Name) {
			sameAs[root(v.RenamedFrom)] = root(v.Name)
		}
	}
	byRoot := map[string]jobVersions{}
	for _, v := range versions {
		key := root(v.Name)
		twin := slices.IndexFunc(byRoot[key], func(other version) bool { return other.instanceID == v.instanceID })
		if twin >= 0 {
			return nil, job.Within(codePath(v.Definition), check.Taken("name", "by the renamed_from of a running instance, it is the same job as %q; "+
				"deploy without renamed_from before you use the earlier name again", byRoot[key][twin].Name))
		}
		byRoot[key] = append(byRoot[key], v)
	}
	var lineages []jobVersions
	for _, key := range slices.Sorted(maps.Keys(byRoot)) {
		lineages = append(lineages, byRoot[key])
	}
	return lineages, nil
}

// current leaves out the versions from before a rename, whenever they were first seen. A rename that has been undone leaves out none.
func (l jobVersions) current() jobVersions {
	current := slices.DeleteFunc(slices.Clone(l), func(v version) bool {
		return slices.ContainsFunc(l, func(later version) bool { return store.Key(later.RenamedFrom) == store.Key(v.Name) })
	})
	if len(current) == 0 {
		return l
	}
	return current
}

// draftOf returns one of the versions, with what those of other names call the job and its handler.
func (l jobVersions) draftOf(v version) Draft {
	d := Draft{Definition: v.Definition, key: store.Key(v.Name), path: codePath(v.Definition)}
	for _, other := range l {
		key := store.Key(other.Name)
		if other.RenamedFrom != "" && store.Key(other.RenamedFrom) != d.key {
			d.otherKeys = append(d.otherKeys, store.Key(other.RenamedFrom))
		}
		if key == d.key {
			continue
		}
		d.otherKeys = append(d.otherKeys, key)
		if other.Handler != d.Handler && !slices.Contains(d.otherHandlers, other.Handler) {
			d.otherHandlers = append(d.otherHandlers, other.Handler)
		}
	}
	return d
}

// inForce returns the version that was first seen last, and its author. stored is the job's row, or nil.
func (l jobVersions) inForce(stored *store.Job) (Draft, author) {
	var digests []string
	if stored != nil {
		digests = strings.Fields(stored.Digests)
	}
	known := len(digests)
	for _, v := range l {
		if !slices.Contains(digests, v.digest) {
			digests = append(digests, v.digest)
		}
	}
	newest := slices.MaxFunc(l.current(), func(a, b version) int { return slices.Index(digests, a.digest) - slices.Index(digests, b.digest) })
	d := l.draftOf(newest)
	d.digests, d.returning = strings.Join(digests[max(0, len(digests)-digestsKept):], " "), slices.Index(digests, newest.digest) < known
	// The host answers for what it declares, even if an executor's token has declared the same first.
	if slices.ContainsFunc(l, func(v version) bool { return v.digest == newest.digest && v.author == "" }) {
		return d, ""
	}
	return d, newest.author
}
