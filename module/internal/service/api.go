package service

import (
	"context"
	"time"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/job"
)

// As returns the API as a caller may use it.
func (s *Service) As(caller Caller) job.API { return api{s, caller} }

// AsUser is As for a user whom the host names. One that no authenticator could have named is a stranger.
func (s *Service) AsUser(user job.User) job.API {
	user, _ = s.vouched(func() (job.User, error) { return user, nil }) // it logs the reason
	return s.As(Caller{User: user, inBrowser: true}.justSeen())
}

// api turns each method into a call.
type api struct {
	s      *Service
	caller Caller
}

func (a api) GetOverview(ctx context.Context, q job.OverviewQuery) (job.Overview, error) {
	return show(ctx, a, func(c *call) (job.Overview, error) { return c.getOverview(ctx, q) })
}

func (a api) Apply(ctx context.Context, m job.Manifest, options ...job.ApplyOption) ([]job.Change, error) {
	return get(ctx, a, func(c *call) ([]job.Change, error) { return c.apply(ctx, m, options) })
}

func (a api) ImportXXLJob(ctx context.Context, in job.XXLImport) (job.ImportReport, error) {
	return get(ctx, a, func(c *call) (job.ImportReport, error) { return c.importXXLJob(ctx, in) })
}

func (a api) CreateExecutor(ctx context.Context, e job.Executor) error {
	return a.do(ctx, func(c *call) error { return c.createExecutor(ctx, e) })
}

func (a api) UpdateExecutor(ctx context.Context, e job.Executor) error {
	return a.do(ctx, func(c *call) error { return c.updateExecutor(ctx, e) })
}

func (a api) DeleteExecutor(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error { return c.deleteExecutor(ctx, name) })
}

func (a api) ListExecutors(ctx context.Context) ([]job.ExecutorInfo, error) {
	return show(ctx, a, func(c *call) ([]job.ExecutorInfo, error) { return c.listExecutors(ctx) })
}

func (a api) DrainInstance(ctx context.Context, instanceID int64, drain bool) error {
	return a.do(ctx, func(c *call) error { return c.drainInstance(ctx, instanceID, drain) })
}

func (a api) ListNodes(ctx context.Context) ([]job.NodeInfo, error) {
	return show(ctx, a, func(c *call) ([]job.NodeInfo, error) { return c.listNodes(ctx) })
}

func (a api) AcceptClock(ctx context.Context) (time.Duration, error) {
	return get(ctx, a, func(c *call) (time.Duration, error) { return c.acceptClock(ctx) })
}

func (a api) SendTestAlert(ctx context.Context, channel string) error {
	return a.do(ctx, func(c *call) error { return c.sendTestAlert(ctx, channel) })
}

func (a api) CreateJob(ctx context.Context, executor string, d job.Definition) (job.Info, error) {
	return get(ctx, a, func(c *call) (job.Info, error) { return c.putJob(ctx, executor, d, mustBeNew) })
}

func (a api) UpdateJob(ctx context.Context, executor string, d job.Definition, version int64) (job.Info, error) {
	return get(ctx, a, func(c *call) (job.Info, error) { return c.putJob(ctx, executor, d, mustBeAt(version)) })
}

func (a api) DeleteJob(ctx context.Context, ref job.Ref) error {
	return a.do(ctx, func(c *call) error { return c.deleteJob(ctx, ref) })
}

func (a api) GetJob(ctx context.Context, ref job.Ref) (job.Info, error) {
	return show(ctx, a, func(c *call) (job.Info, error) { return c.getJob(ctx, ref) })
}

func (a api) ListJobs(ctx context.Context, q job.Query) ([]job.Info, string, error) {
	p, err := show(ctx, a, func(c *call) (page[job.Info], error) { return c.listJobs(ctx, q) })
	return p.items, p.next, err
}

func (a api) PauseJob(ctx context.Context, ref job.Ref) error {
	return a.do(ctx, func(c *call) error { return c.pauseJob(ctx, ref, true) })
}

func (a api) ResumeJob(ctx context.Context, ref job.Ref) error {
	return a.do(ctx, func(c *call) error { return c.pauseJob(ctx, ref, false) })
}

func (a api) ListDueTimes(ctx context.Context, ref job.Ref) ([]time.Time, error) {
	return show(ctx, a, func(c *call) ([]time.Time, error) { return c.listDueTimes(ctx, ref) })
}

func (a api) PreviewSchedule(ctx context.Context, s job.Schedule) ([]time.Time, error) {
	return get(ctx, a, func(c *call) ([]time.Time, error) { return c.previewSchedule(ctx, s) })
}

func (a api) ListScriptVersions(ctx context.Context, ref job.Ref) ([]job.ScriptVersion, error) {
	return job.AllPages(func(p job.Page) ([]job.ScriptVersion, string, error) { return a.ListScriptVersionsPage(ctx, ref, p) })
}

func (a api) ListScriptVersionsPage(ctx context.Context, ref job.Ref, wanted job.Page) ([]job.ScriptVersion, string, error) {
	p, err := show(ctx, a, func(c *call) (page[job.ScriptVersion], error) { return c.listScripts(ctx, ref, wanted) })
	return p.items, p.next, err
}

func (a api) ListCalendars(ctx context.Context) ([]job.Calendar, error) {
	return show(ctx, a, func(c *call) ([]job.Calendar, error) { return c.listCalendars(ctx) })
}

func (a api) DeleteCalendar(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error { return c.deleteCalendar(ctx, name) })
}

func (a api) Trigger(ctx context.Context, t job.Trigger) (job.RunInfo, error) {
	answers, err := a.TriggerMany(ctx, []job.Trigger{t})
	if err != nil {
		return job.RunInfo{}, err
	}
	return answers[0].Run, answers[0].Err
}

func (a api) TriggerMany(ctx context.Context, triggers []job.Trigger) ([]job.Triggered, error) {
	answers, err := get(ctx, a, func(c *call) ([]job.Triggered, error) { return c.triggerMany(ctx, triggers) })
	if err != nil {
		return nil, err
	}
	shortenAnswers(triggers, answers, pageBytes)
	// The runs exist, so the caller must get their ids whatever happens.
	if !holdAtOnce(ctx, budget.SizeOf(answers)) {
		shortenAnswers(triggers, answers, 0)
		_ = budget.Hold(ctx, budget.SizeOf(answers))
	}
	return answers, nil
}

func (a api) GetRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return show(ctx, a, func(c *call) (job.RunInfo, error) { return c.getRun(ctx, id) })
}

func (a api) WaitRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return get(ctx, a, func(c *call) (job.RunInfo, error) { return c.waitRun(ctx, id) })
}

func (a api) ListRuns(ctx context.Context, q job.RunQuery) ([]job.RunInfo, string, error) {
	p, err := show(ctx, a, func(c *call) (page[job.RunInfo], error) { return c.listRuns(ctx, q) })
	return p.items, p.next, err
}

func (a api) ListAttempts(ctx context.Context, runID int64, wanted job.Page) ([]job.AttemptInfo, string, error) {
	p, err := show(ctx, a, func(c *call) (page[job.AttemptInfo], error) { return c.listAttempts(ctx, runID, wanted) })
	return p.items, p.next, err
}

func (a api) CancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return get(ctx, a, func(c *call) (job.RunInfo, error) { return c.cancelRun(ctx, id) })
}

func (a api) ForceCancelRun(ctx context.Context, id int64) (job.RunInfo, error) {
	return get(ctx, a, func(c *call) (job.RunInfo, error) { return c.forceCancelRun(ctx, id) })
}

func (a api) ReadLog(ctx context.Context, q job.LogQuery) (job.LogPage, error) {
	return show(ctx, a, func(c *call) (job.LogPage, error) { return c.readLog(ctx, q) })
}

func (a api) Rerun(ctx context.Context, id int64, part job.RerunPart) (job.RunInfo, error) {
	return get(ctx, a, func(c *call) (job.RunInfo, error) { return c.rerun(ctx, id, part) })
}

func (a api) PreviewBackfill(ctx context.Context, b job.Backfill) ([]time.Time, error) {
	return show(ctx, a, func(c *call) ([]time.Time, error) { return c.previewBackfill(ctx, b) })
}

func (a api) StartBackfill(ctx context.Context, b job.Backfill) (job.BackfillInfo, error) {
	return get(ctx, a, func(c *call) (job.BackfillInfo, error) { return c.startBackfill(ctx, b) })
}

func (a api) GetBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	return show(ctx, a, func(c *call) (job.BackfillInfo, error) { return c.getBackfill(ctx, id) })
}

func (a api) ListBackfills(ctx context.Context, ref job.Ref) ([]job.BackfillInfo, error) {
	return show(ctx, a, func(c *call) ([]job.BackfillInfo, error) { return c.listBackfills(ctx, ref) })
}

func (a api) CancelBackfill(ctx context.Context, id int64) (job.BackfillInfo, error) {
	return get(ctx, a, func(c *call) (job.BackfillInfo, error) { return c.cancelBackfill(ctx, id) })
}

func (a api) WhoAmI(ctx context.Context) (job.User, []job.Binding, error) {
	bindings, err := get(ctx, a, func(c *call) ([]job.Binding, error) { return c.whoAmI(), nil })
	return a.caller.User, bindings, err
}

func (a api) ListRights(ctx context.Context, scopes []job.Scope) ([]job.Rights, error) {
	return show(ctx, a, func(c *call) ([]job.Rights, error) { return c.listRights(ctx, scopes) })
}

func (a api) ListRoles(ctx context.Context) ([]job.Role, error) {
	return show(ctx, a, func(c *call) ([]job.Role, error) { return c.listRoles(ctx) })
}

func (a api) SaveRole(ctx context.Context, r job.Role) error {
	return a.do(ctx, func(c *call) error { return c.saveRole(ctx, r) })
}

func (a api) DeleteRole(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error { return c.deleteRole(ctx, name) })
}

func (a api) ListBindings(ctx context.Context) ([]job.Binding, error) {
	return show(ctx, a, func(c *call) ([]job.Binding, error) { return c.listBindings(ctx) })
}

func (a api) Bind(ctx context.Context, b job.Binding) error {
	return a.do(ctx, func(c *call) error { return c.bind(ctx, b) })
}

func (a api) Unbind(ctx context.Context, b job.Binding) error {
	return a.do(ctx, func(c *call) error { return c.unbind(ctx, b) })
}

func (a api) CreateToken(ctx context.Context, t job.TokenRequest) (job.TokenInfo, string, error) {
	created, err := get(ctx, a, func(c *call) (createdToken, error) { return c.createToken(ctx, t) })
	return created.TokenInfo, created.secret, err
}

func (a api) ListTokens(ctx context.Context) ([]job.TokenInfo, error) {
	return show(ctx, a, func(c *call) ([]job.TokenInfo, error) { return c.listTokens(ctx) })
}

func (a api) RevokeToken(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error { return c.revokeToken(ctx, name) })
}

func (a api) TakeOverToken(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error { return c.takeOverToken(ctx, name) })
}

func (a api) RotateExecutorToken(ctx context.Context, executor, token string) (string, error) {
	return get(ctx, a, func(c *call) (string, error) { return c.rotateToken(ctx, executor, token) })
}

func (a api) FinishRotation(ctx context.Context, executor string) error {
	return a.do(ctx, func(c *call) error { return c.finishRotation(ctx, executor) })
}

func (a api) ListAccounts(ctx context.Context) ([]job.AccountInfo, error) {
	return show(ctx, a, func(c *call) ([]job.AccountInfo, error) { return c.listAccounts(ctx) })
}

func (a api) CreateAccount(ctx context.Context, name, password string) error {
	return a.do(ctx, func(c *call) error { return c.createAccount(ctx, name, password) })
}

func (a api) SetPassword(ctx context.Context, name, password, current string) error {
	return a.do(ctx, func(c *call) error { return c.setPassword(ctx, name, password, current) })
}

func (a api) DeleteAccount(ctx context.Context, name string) error {
	return a.do(ctx, func(c *call) error { return c.deleteAccount(ctx, name) })
}

func (a api) ListLogins(ctx context.Context) ([]job.LoginInfo, error) {
	return show(ctx, a, func(c *call) ([]job.LoginInfo, error) { return c.listLogins(ctx) })
}

func (a api) RevokeLogins(ctx context.Context, subject job.Subject) (int, error) {
	return get(ctx, a, func(c *call) (int, error) { return c.revokeLogins(ctx, subject) })
}

func (a api) ListAudit(ctx context.Context, q job.AuditQuery) ([]job.AuditEntry, string, error) {
	p, err := show(ctx, a, func(c *call) (page[job.AuditEntry], error) { return c.listAudit(ctx, q) })
	return p.items, p.next, err
}
