package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// SettingsOf decodes an executor's row, which may be the zero value.
func SettingsOf(x store.Executor) (job.Executor, error) {
	return service.Decode[job.Executor]("the settings of executor "+x.Name, x.Spec)
}

// ErrNoExecutor says that no executor has the name.
func ErrNoExecutor(name string) error {
	return job.Errorf(job.ErrNotFound, "there is no executor %q", name)
}

// FindExecutor returns an error if there is none.
func FindExecutor(db *store.Conn, name string) (store.Executor, error) {
	key, err := check.Key("executor", name)
	if err != nil {
		return store.Executor{}, err
	}
	x, err := db.Executor(key)
	if err == nil && x.ID == 0 {
		err = ErrNoExecutor(name)
	}
	return x, err
}

func (a API) CreateExecutor(ctx context.Context, executor job.Executor) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.Require(ctx, job.Scope{Executor: executor.Name}, job.MayEdit); err != nil {
			return err
		}
		d, err := NewExecutorDraft(c, executor, "")
		if err != nil {
			return err
		}
		return TransactOn(ctx, c, executor.Name, func(e *Edit) error {
			x, err := e.Executor(d.key)
			if err != nil {
				return err
			}
			if x.ID != 0 {
				return check.Taken("name", "executor %q, %s, already has that name", x.Name, DescribeSource(x.Source))
			}
			if err := e.PutExecutor(&x, d, job.SourceAPI); err != nil {
				return err
			}
			return e.saveJobs(x, d.jobs, mustBeNew)
		})
	})
}

func (a API) UpdateExecutor(ctx context.Context, executor job.Executor) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.RequireOnExecutor(ctx, executor.Name, job.MayEdit); err != nil {
			return err
		}
		d, err := NewExecutorDraft(c, executor, "")
		if err = cmp.Or(check.InvalidIf(len(executor.Jobs) > 0, "jobs", "jobs are changed on their own, or with Apply"), err); err != nil {
			return err
		}
		return TransactOn(ctx, c, executor.Name, func(e *Edit) error {
			was, err := FindExecutor(e.Conn, executor.Name)
			if err != nil {
				return err
			}
			x := was
			d.Replace = true
			if err := e.PutExecutor(&x, d, was.Source); err != nil {
				return err
			}
			return e.propagateAlertDefaults(was, x)
		})
	})
}

// editExecutor runs fn with an executor for which the caller has a permission.
func (a API) editExecutor(ctx context.Context, name string, p job.Permission, fn func(*Edit, store.Executor) error) error {
	return access.Exec(ctx, a.Caller, func(c *access.Call) error {
		if err := c.RequireOnExecutor(ctx, name, p); err != nil {
			return err
		}
		return TransactOn(ctx, c, name, func(e *Edit) error {
			x, err := FindExecutor(e.Conn, name)
			if err != nil {
				return err
			}
			return fn(e, x)
		})
	})
}

func (a API) DeleteExecutor(ctx context.Context, name string) error {
	return a.editExecutor(ctx, name, job.MayEdit, func(e *Edit, x store.Executor) error {
		if err := e.requireForExecutor(x, store.Executor{}); err != nil {
			return err
		}
		jobs, err := e.ListJobs(store.JobFilter{Within: store.Within{{Executor: x.NameKey}}, Limit: 1})
		if err != nil {
			return err
		}
		if len(jobs) > 0 {
			return job.Errorf(job.ErrRefused, "executor %q still has jobs, such as %q; delete them first", x.Name, jobs[0].Name)
		}
		if err := e.changeFleet(); err != nil {
			return err
		}
		e.recordChange("executor", x.Name, job.Scope{Executor: x.Name}, x.Spec, "")
		return e.DeleteExecutor(x.ID)
	})
}

// XXLGroupsOf returns the groups that an executor was imported from.
func XXLGroupsOf(x *store.Executor) (groups []job.XXLGroup, err error) {
	err = json.Unmarshal([]byte(cmp.Or(x.XXLGroups, "[]")), &groups)
	return groups, err
}

const maxAddresses = 1000

// ExecutorDraft is an executor that has passed the checks which need no database.
type ExecutorDraft struct {
	// settings has neither the token nor the jobs.
	settings         job.Executor
	key, Token, path string
	jobs             []Draft
	// Replace settings replace the stored ones. Otherwise those that are left out stay.
	Replace bool
	// EmptyToken makes the empty token the executor's, where it otherwise keeps the stored one.
	EmptyToken bool
	// XXLGroups replaces store.Executor's XXLGroups, unless it is empty.
	XXLGroups string
}

// NewExecutorDraft checks an executor with its jobs. path is its place in the caller's input.
func NewExecutorDraft(c *access.Call, x job.Executor, path string) (d ExecutorDraft, err error) {
	d = ExecutorDraft{settings: x, key: canonical.Key(x.Name), Token: strings.TrimSpace(x.Token), path: path}
	d.settings.Name, d.settings.Token, d.settings.Jobs, d.settings.Addresses = strings.TrimSpace(x.Name), "", nil, nil
	for _, address := range x.Addresses {
		d.settings.Addresses = append(d.settings.Addresses, strings.TrimSpace(address))
	}
	_, badClear := cleared(x, x.Clear)
	err = cmp.Or(
		check.Name("name", d.settings.Name),
		check.Description(x.Description),
		check.Token(d.Token),
		check.Count("max_running", x.MaxRunning, maxCount),
		checkAddresses(d.settings),
		badClear,
		checkAlerts(x.Alerts, job.AlertNoInstance),
		checkChannels(c, x.Alerts),
	)
	if err != nil {
		return d, job.Within(path, err)
	}
	d.jobs, err = newDrafts(c, x.Jobs, func(i int) string { return strings.TrimPrefix(fmt.Sprintf("%s.jobs[%d]", path, i), ".") })
	return d, err
}

func checkAddresses(x job.Executor) error {
	if len(x.Addresses) > maxAddresses || len(x.Labels) > maxAddresses {
		return job.Invalid("addresses", "an executor may list at most %d", maxAddresses)
	}
	seen := map[string]bool{}
	for i, address := range x.Addresses {
		field, identity := fmt.Sprintf("addresses[%d]", i), rules.AddressIdentity(address)
		if err := cmp.Or(check.Address(field, address), check.InvalidIf(seen[identity], field, "%s is listed twice", address)); err != nil {
			return err
		}
		seen[identity] = true
	}
	for _, address := range slices.Sorted(maps.Keys(x.Labels)) {
		if err := cmp.Or(check.Address("labels", address), check.Labels("labels", x.Labels[address])); err != nil {
			return err
		}
	}
	return nil
}

// PutExecutor gives x, which may be new, the draft's settings. It keeps its source and the first spelling of its name.
func (e *Edit) PutExecutor(x *store.Executor, d ExecutorDraft, source job.Source) (err error) {
	was := *x
	if was.ID == 0 {
		*x = store.Executor{Name: d.settings.Name, NameKey: d.key, Source: source}
	}
	d.settings.Name = x.Name
	stored, err := SettingsOf(was)
	if err != nil {
		return err
	}
	if was.ID != 0 && !d.Replace {
		stored, err = cleared(stored, d.settings.Clear)
		if err != nil {
			return err
		}
		d.settings = orStored(d.settings, stored)
	}
	x.Spec, x.XXLGroups = service.JSON(d.settings), cmp.Or(d.XXLGroups, x.XXLGroups)
	// A file that still has the old token does not undo a rotation.
	hash := e.c.TokenHash(d.Token)
	if (d.Token != "" || d.EmptyToken) && !x.Accepts(hash) {
		if slices.Contains(strings.Fields(x.EndedHashes), hash) {
			return job.Within(d.path, job.Invalid("token", "a rotation has ended this token; give the new one, or leave it out to keep that"))
		}
		x.TokenHash, x.OldHash, x.OldSealed = hash, "", ""
		x.TokenSealed, err = e.Seal(d.Token)
		if err != nil {
			return job.Within(d.path, job.Within("token", err))
		}
		if d.EmptyToken {
			x.TokenSealed = ""
		}
	}
	if *x == was {
		return nil
	}
	if err := e.requireForExecutor(was, *x); err != nil {
		return job.Within(d.path, err)
	}
	e.recordChange("executor", x.Name, job.Scope{Executor: x.Name}, was.Spec, x.Spec)
	if was.TokenHash != x.TokenHash {
		e.Audit(e.c.AuditEntry("executor.set_token", x.Name, job.Scope{Executor: x.Name}, "", ""))
	}
	if err := e.writeExecutor(&was, x); err != nil {
		return err
	}
	return e.enterAddresses(x.ID, d.settings.Addresses)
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
	if service.JSON(x.Alerts) == "{}" {
		x.Alerts = stored.Alerts
	}
	return x
}

// requireForExecutor asks for what it takes to turn one row into another. Either may be the zero value.
func (e *Edit) requireForExecutor(was, now store.Executor) error {
	before, badBefore := SettingsOf(was)
	after, badAfter := SettingsOf(now)
	unreadable := badBefore != nil || badAfter != nil // such a one can still be deleted
	permissions := []job.Permission{job.MayEdit, job.MayEditExecutors}
	if unreadable || was.TokenHash != now.TokenHash || !slices.Equal(before.Addresses, after.Addresses) {
		permissions = append(permissions, job.MaySetAddresses)
	}
	return e.require(job.Scope{Executor: cmp.Or(was.Name, now.Name)}, permissions...)
}

func (e *Edit) writeExecutor(was, x *store.Executor) error {
	if was.ID == 0 { // makes its lock, so that its first edit need not
		if err := e.LockExecutor(x.NameKey); err != nil {
			return err
		}
	}
	if err := e.changeFleet(); err != nil {
		return err
	}
	if err := e.SaveExecutor(x); err != nil {
		return err
	}
	return e.endTokens(was, x)
}

// enterAddresses makes hand-entered addresses, if there are any, the executor's only XXL-JOB instances.
func (e *Edit) enterAddresses(executorID int64, addresses []string) error {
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
		identity := rules.AddressIdentity(address)
		was, i := surplus[identity], surplus[identity]
		delete(surplus, identity)
		i.ExecutorID, i.Kind, i.Identity, i.Address = executorID, job.InstanceXXLJob, identity, address
		i.Position, i.ExpiresAt = int64(n+1), rules.Never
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
