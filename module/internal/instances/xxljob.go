package instances

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/catalog"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/engine"
	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/internal/worker"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// Centre returns the service as XXL-JOB executors see it.
func (s *Service) Centre() xxljob.Centre { return xxlCentre{s} }

type xxlCentre struct{ s *Service }

// serve turns a definite no into the protocol's refusal. After other errors executors try again.
func (c xxlCentre) serve(ctx context.Context, useCase func() error) error {
	err := c.s.Serve(ctx, useCase)
	if worker.IsRefusal(err) {
		return &xxljob.Refusal{Message: err.Error()}
	}
	return err
}

func (c xxlCentre) KnowsToken(ctx context.Context, token string) (known bool, err error) {
	err = c.serve(ctx, func() error {
		executors, remaining, err := c.s.lookUpToken(ctx, token)
		known = len(executors)+len(remaining) > 0
		return err
	})
	return known, err
}

func (c xxlCentre) executor(ctx context.Context, token string, r xxljob.Registration) (*engine.Executor, error) {
	if err := check.Address("registryValue", r.Address); err != nil {
		return nil, err
	}
	return link{s: c.s, kind: job.InstanceXXLJob, tokenHash: c.s.TokenHash(token)}.executor(ctx, r.AppName)
}

func (c xxlCentre) Register(ctx context.Context, token string, r xxljob.Registration) error {
	return c.serve(ctx, func() error {
		x, err := c.executor(ctx, token, r)
		if err != nil {
			return err
		}
		hash := c.s.TokenHash(token)
		i := x.Instance(rules.AddressIdentity(r.Address))
		switch {
		case i == nil && len(x.Settings.Addresses) > 0: // hand-entered addresses replace registered ones
			return nil
		case i != nil && !i.Stopping && i.Modern == r.Modern && i.StateByHandler == keepsStateByHandler(r) &&
			i.TokenHash == hash && (i.Address == r.Address || i.Position > 0):
			alive, err := c.s.Engine.Beat(ctx, i)
			if alive || err != nil {
				return err
			}
		}
		return c.s.registrations.Do(ctx, &registration{Registration: r, executorID: x.ID, tokenHash: hash})
	})
}

// keepsStateByHandler recognizes xxl-job-executor-go, which has only Go's default user agent to show for itself.
func keepsStateByHandler(r xxljob.Registration) bool {
	return strings.HasPrefix(r.UserAgent, "Go-http-client")
}

func (c xxlCentre) Unregister(ctx context.Context, token string, r xxljob.Registration) error {
	return c.serve(ctx, func() error {
		x, err := c.executor(ctx, token, r)
		if err != nil {
			return err
		}
		if err := c.s.registrations.Do(ctx, &registration{Registration: r, executorID: x.ID, leaving: true}); err != nil {
			return errors.Join(err, c.markStopping(ctx, x.ID, r.Address))
		}
		return nil
	})
}

// markStopping keeps work from an instance that has unregistered, which it does only once, and could not be removed.
func (c xxlCentre) markStopping(ctx context.Context, executorID int64, address string) error {
	return c.s.changeFleet(context.WithoutCancel(ctx), func(db *store.Conn) error {
		was, err := db.Instance(executorID, rules.AddressIdentity(address))
		if err != nil || was.Kind != job.InstanceXXLJob || was.Position > 0 {
			return err
		}
		now := was
		now.Stopping = true
		return db.SaveInstance(was, &now)
	})
}

// registration is an instance's coming or going. A whole fleet may register in one instant, so they share commits.
type registration struct {
	xxljob.Registration
	executorID int64
	tokenHash  string
	leaving    bool
}

func (s *Service) storeRegistrations(ctx context.Context, registrations []*registration) error {
	// Only an instance's last message counts.
	byExecutor := map[int64]map[string]*registration{}
	for _, r := range registrations {
		if byExecutor[r.executorID] == nil {
			byExecutor[r.executorID] = map[string]*registration{}
		}
		byExecutor[r.executorID][rules.AddressIdentity(r.Address)] = r
	}
	err := s.changeFleet(ctx, func(db *store.Conn) (err error) {
		for executorID, byIdentity := range byExecutor {
			if err == nil {
				err = register(db, executorID, byIdentity, s.Engine.Now()+rules.ViaXXLJob.Term().Milliseconds())
			}
		}
		return err
	})
	if ctx.Err() == nil {
		s.Engine.Note("register XXL-JOB instances", err)
	}
	return err
}

func register(db *store.Conn, executorID int64, byIdentity map[string]*registration, until int64) error {
	rows, err := db.FindInstances(executorID, slices.Collect(maps.Keys(byIdentity)))
	if err != nil {
		return err
	}
	stored := map[string]*store.Instance{}
	for _, row := range rows {
		stored[row.Identity] = row
	}
	var added []*store.Instance
	var changed []store.Edit[store.Instance]
	var gone []int64
	for identity, r := range byIdentity {
		was, i := stored[identity], store.Instance{ExecutorID: executorID, Kind: job.InstanceXXLJob, Identity: identity}
		if was != nil {
			i = *was
		}
		i.Modern, i.TokenHash, i.EndedToken, i.Stopping = r.Modern, r.tokenHash, "", false
		i.StateByHandler = keepsStateByHandler(r.Registration)
		if i.Position == 0 {
			i.Address, i.ExpiresAt = r.Address, until
		}
		switch {
		case i.Kind != job.InstanceXXLJob || r.leaving && i.Position > 0:
		case r.leaving:
			gone = append(gone, i.ID)
		case was == nil:
			added = append(added, &i)
		default:
			changed = append(changed, store.Edit[store.Instance]{Was: was, Now: &i})
		}
	}
	if err := db.DeleteInstances(gone); err != nil {
		return err
	}
	return db.WriteInstances(added, changed)
}

func (c xxlCentre) Report(ctx context.Context, token string, reported []xxljob.Result) error {
	// Executors wait three seconds, and several never send a result again. So it is stored even after they have hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return c.serve(ctx, func() error {
		executors, remaining, err := c.s.lookUpToken(ctx, token)
		if err != nil {
			return err
		}
		from := engine.Witness{Via: rules.ViaXXLJob, ExecutorIDs: make([]int64, len(executors))}
		for i, x := range executors {
			from.ExecutorIDs[i] = x.ID
		}
		results := make([]work.Result, len(reported))
		for i, r := range reported {
			results[i] = work.Result{AttemptID: r.LogID, State: job.Failed, Text: r.Message}
			switch r.Code {
			case xxljob.CodeSuccess:
				results[i].State = job.Succeeded
			case xxljob.CodeTimeout:
				results[i].State = job.TimedOut
			}
		}
		if len(executors) == 0 { // the token has ended
			from.ExecutorIDs, results = nil, remaining.narrow(work.Report{Results: results}).Results
		}
		_, err = c.s.Engine.Settle(ctx, from, results)
		return err
	})
}

// XXLExecutor returns the executor that a call of XXL-JOB's job API names, if it has the token. An empty token proves too little for that.
func (s *Service) XXLExecutor(ctx context.Context, appName, token string) (x *engine.Executor, err error) {
	err = s.Serve(ctx, func() (err error) {
		if token == "" {
			return catalog.ErrWrongToken(appName)
		}
		x, err = link{s: s, kind: job.InstanceXXLJob, tokenHash: s.TokenHash(token)}.executor(ctx, appName)
		return err
	})
	return x, err
}
