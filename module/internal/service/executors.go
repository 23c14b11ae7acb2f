package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

const (
	maxAddresses  = 1000
	maxTokenBytes = 512
)

// executorDraft is an executor that has passed the checks which need no database.
type executorDraft struct {
	// settings has neither the token nor the jobs.
	settings         job.Executor
	key, token, path string
	jobs             []draft
	// whole settings replace the stored ones. Otherwise those that are left out stay.
	whole bool
	// tokenless makes the empty token the executor's, where it otherwise keeps the stored one.
	tokenless bool
	// groups replaces store.Executor's XXLGroups, unless it is empty.
	groups string
}

func (s *Service) executorDraft(x job.Executor, path string) (d executorDraft, err error) {
	d = executorDraft{settings: x, key: store.Key(x.Name), token: strings.TrimSpace(x.Token), path: path}
	d.settings.Name, d.settings.Token, d.settings.Jobs, d.settings.Addresses = strings.TrimSpace(x.Name), "", nil, nil
	for _, address := range x.Addresses {
		d.settings.Addresses = append(d.settings.Addresses, strings.TrimSpace(address))
	}
	_, badClear := cleared(x, x.Clear)
	err = cmp.Or(
		checkName("name", d.settings.Name),
		checkText("description", x.Description, maxDescriptionBytes),
		checkToken(d.token),
		checkCount("max_running", x.MaxRunning, maxCount),
		checkAddresses(d.settings),
		badClear,
		checkAlerts(x.Alerts, job.AlertNoInstance),
		s.checkChannels(x.Alerts),
	)
	if err != nil {
		return d, job.Within(path, err)
	}
	d.jobs, err = s.drafts(x.Jobs, func(i int) string { return strings.TrimPrefix(fmt.Sprintf("%s.jobs[%d]", path, i), ".") })
	return d, err
}

func checkToken(token string) error {
	if len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return job.Invalid("token", "a token travels in a header, so it must be at most %d printable ASCII characters", maxTokenBytes)
	}
	return nil
}

func checkAddresses(x job.Executor) error {
	if len(x.Addresses) > maxAddresses || len(x.Labels) > maxAddresses {
		return job.Invalid("addresses", "an executor may list at most %d", maxAddresses)
	}
	seen := map[string]bool{}
	for i, address := range x.Addresses {
		field, identity := fmt.Sprintf("addresses[%d]", i), engine.AddressIdentity(address)
		if err := cmp.Or(checkAddress(field, address), refuseIf(seen[identity], field, address+" is listed twice")); err != nil {
			return err
		}
		seen[identity] = true
	}
	for _, address := range slices.Sorted(maps.Keys(x.Labels)) {
		if err := cmp.Or(checkAddress("labels", address), checkLabels("labels", x.Labels[address])); err != nil {
			return err
		}
	}
	return nil
}

func checkAddress(field, address string) error {
	if err := xxljob.CheckAddress(address); err != nil {
		return job.Invalid(field, "%v", err)
	}
	return checkText(field, address, len(address))
}

// saveExecutor gives x, which may be new, the draft's settings. It keeps its source and the first spelling of its name.
func (e *edit) saveExecutor(x *store.Executor, d executorDraft, source job.Source) (err error) {
	was := *x
	if was.ID == 0 {
		*x = store.Executor{Name: d.settings.Name, NameKey: d.key, Source: source}
	}
	d.settings.Name = x.Name
	stored, err := settingsOf(was)
	if err != nil {
		return err
	}
	if was.ID != 0 && !d.whole {
		stored, err = cleared(stored, d.settings.Clear)
		if err != nil {
			return err
		}
		d.settings = orStored(d.settings, stored)
	}
	x.Spec, x.XXLGroups = encode(d.settings), cmp.Or(d.groups, x.XXLGroups)
	// A file that still has the old token does not undo a rotation.
	hash := e.c.tokenHash(d.token)
	if (d.token != "" || d.tokenless) && !x.Accepts(hash) {
		if slices.Contains(strings.Fields(x.EndedHashes), hash) {
			return job.Within(d.path, job.Invalid("token", "a rotation has ended this token; give the new one, or leave it out to keep that"))
		}
		x.TokenHash, x.OldHash, x.OldSealed = hash, "", ""
		x.TokenSealed, err = e.seal(d.token)
		if err != nil {
			return job.Within(d.path, job.Within("token", err))
		}
		if d.tokenless {
			x.TokenSealed = ""
		}
	}
	if *x == was {
		return nil
	}
	if err := e.needForExecutor(was, *x); err != nil {
		return job.Within(d.path, err)
	}
	e.note("executor", x.Name, executorScope(x.Name), was.Spec, x.Spec)
	if was.TokenHash != x.TokenHash {
		e.Audit(e.c.entry("executor.set_token", x.Name, executorScope(x.Name), "", ""))
	}
	if err := e.writeExecutor(&was, x); err != nil {
		return err
	}
	return e.enterAddresses(x.ID, d.settings.Addresses)
}

// settingsOf decodes an executor's row, which may be the zero value.
func settingsOf(x store.Executor) (job.Executor, error) {
	return readWhole[job.Executor]("the settings of executor "+x.Name, x.Spec)
}

func cleared(x job.Executor, settings []string) (job.Executor, error) {
	for _, name := range settings {
		switch name {
		case "description":
			x.Description = ""
		case "max_running":
			x.MaxRunning = 0
		case "addresses":
			x.Addresses = nil
		case "labels":
			x.Labels = nil
		case "alerts":
			x.Alerts = job.Alerts{}
		default:
			return x, job.Invalid("clear", "%.40q is none of description, max_running, addresses, labels and alerts", name)
		}
	}
	return x, nil
}

// orStored keeps the settings that a file leaves out, since another file may name the executor only to add a job.
func orStored(x, stored job.Executor) job.Executor {
	x.Description, x.MaxRunning = cmp.Or(x.Description, stored.Description), cmp.Or(x.MaxRunning, stored.MaxRunning)
	if len(x.Addresses) == 0 {
		x.Addresses = stored.Addresses
	}
	if len(x.Labels) == 0 {
		x.Labels = stored.Labels
	}
	if encode(x.Alerts) == "{}" {
		x.Alerts = stored.Alerts
	}
	return x
}

// needForExecutor asks for what it takes to turn one row into another. Either may be the zero value.
func (e *edit) needForExecutor(was, now store.Executor) error {
	before, badBefore := settingsOf(was)
	after, badAfter := settingsOf(now)
	unreadable := badBefore != nil || badAfter != nil // such a one can still be deleted
	permissions := []job.Permission{job.MayEdit, job.MayEditExecutors}
	if unreadable || was.TokenHash != now.TokenHash || !slices.Equal(before.Addresses, after.Addresses) {
		permissions = append(permissions, job.MaySetAddresses)
	}
	return e.c.need(e.ctx, executorScope(cmp.Or(was.Name, now.Name)), permissions...)
}

func (e *edit) writeExecutor(was, x *store.Executor) error {
	if err := e.changeFleet(); err != nil {
		return err
	}
	if err := e.SaveExecutor(x); err != nil {
		return err
	}
	return e.endTokens(was, x)
}

func (s *Service) tokenHash(token string) string { return s.engine.Box.Sign("executor token", token) }

// enterAddresses makes hand-entered addresses, if there are any, the executor's only XXL-JOB instances.
func (e *edit) enterAddresses(executorID int64, addresses []string) error {
	instances, err := e.InstancesOf(executorID)
	if err != nil {
		return err
	}
	surplus := map[string]store.Instance{}
	for _, i := range instances {
		if i.Kind == job.InstanceXXLJob && (i.Position > 0 || len(addresses) > 0) {
			surplus[i.Identity] = i
		}
	}
	for n, address := range addresses {
		identity := engine.AddressIdentity(address)
		was, i := surplus[identity], surplus[identity]
		delete(surplus, identity)
		i.ExecutorID, i.Kind, i.Identity, i.Address = executorID, job.InstanceXXLJob, identity, address
		i.Position, i.ExpiresAt = int64(n+1), store.Never
		if err := e.SaveInstance(was, &i); err != nil {
			return err
		}
	}
	var ids []int64
	for _, i := range surplus {
		ids = append(ids, i.ID)
	}
	return e.DeleteInstances(ids)
}

func errNoExecutor(name string) error {
	return job.Errorf(job.ErrNotFound, "there is no executor %q", name)
}

// findExecutor returns an error if there is none.
func findExecutor(db *store.Conn, name string) (store.Executor, error) {
	key, err := keyOf("executor", name)
	if err != nil {
		return store.Executor{}, err
	}
	x, err := db.Executor(key)
	if err == nil && x.ID == 0 {
		err = errNoExecutor(name)
	}
	return x, err
}

func (a api) CreateExecutor(ctx context.Context, executor job.Executor) error {
	return a.do(ctx, func(c *call) error {
		if err := c.need(ctx, executorScope(executor.Name), job.MayEdit); err != nil {
			return err
		}
		d, err := c.executorDraft(executor, "")
		if err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			x, err := e.Executor(d.key)
			if err != nil {
				return err
			}
			if x.ID != 0 {
				return nameTaken("name", "executor %q, %s, already has that name", x.Name, origin(x.Source))
			}
			if err := e.saveExecutor(&x, d, job.SourceAPI); err != nil {
				return err
			}
			return e.saveJobs(x, d.jobs, mustBeNew)
		})
	})
}

func (a api) UpdateExecutor(ctx context.Context, executor job.Executor) error {
	return a.do(ctx, func(c *call) error {
		if err := c.needOnExecutor(ctx, executor.Name, job.MayEdit); err != nil {
			return err
		}
		d, err := c.executorDraft(executor, "")
		if err = cmp.Or(refuseIf(len(executor.Jobs) > 0, "jobs", "jobs are changed on their own, or with Apply"), err); err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			was, err := findExecutor(e.Conn, executor.Name)
			if err != nil {
				return err
			}
			x := was
			d.whole = true
			if err := e.saveExecutor(&x, d, was.Source); err != nil {
				return err
			}
			return e.followDefaults(was, x)
		})
	})
}

func (a api) DeleteExecutor(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error {
		if err := c.needOnExecutor(ctx, name, job.MayEdit); err != nil {
			return err
		}
		return c.edit(ctx, func(e *edit) error {
			x, err := findExecutor(e.Conn, name)
			if err != nil {
				return err
			}
			if err := e.needForExecutor(x, store.Executor{}); err != nil {
				return err
			}
			jobs, err := e.ListJobs(store.JobFilter{Within: store.Within{executorScope(x.NameKey)}, Limit: 1})
			if err != nil {
				return err
			}
			if len(jobs) > 0 {
				return job.Errorf(job.ErrRefused, "executor %q still has jobs, such as %q; delete them first", x.Name, jobs[0].Name)
			}
			if err := e.changeFleet(); err != nil {
				return err
			}
			e.note("executor", x.Name, executorScope(x.Name), x.Spec, "")
			return e.DeleteExecutor(x.ID)
		})
	})
}
