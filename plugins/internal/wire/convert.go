package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
)

// Each converts a list.
func Each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func encodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func decodeTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func EncodeParameters(all map[string][]string) (list []*pb.Parameter) {
	for name, values := range all {
		list = append(list, &pb.Parameter{Name: name, Values: values})
	}
	return list
}

func DecodeParameters(list []*pb.Parameter) map[string][]string {
	all := make(map[string][]string, len(list))
	for _, p := range list {
		all[p.Name] = p.Values
	}
	return all
}

func EncodeUser(u job.User) *pb.User {
	return &pb.User{Kind: string(u.Kind), Id: u.ID, Name: u.Name, Groups: u.Groups}
}

func DecodeUser(u *pb.User) job.User {
	return job.User{Kind: job.SubjectKind(u.GetKind()), ID: u.GetId(), Name: u.GetName(), Groups: u.GetGroups()}
}

func EncodeEvent(e job.Event) *pb.Event {
	event := &pb.Event{
		Kind: string(e.Kind), At: encodeTime(e.At), Node: e.Node, Executor: e.Executor, Job: e.Job, Run: e.Run, Attempt: e.Attempt,
		Text: e.Text, State: string(e.State), Cause: string(e.Cause), ScheduledAt: encodeTime(e.ScheduledAt),
	}
	if a := e.Audit; a != nil {
		event.Audit = &pb.AuditEntry{
			At: encodeTime(a.At), Actor: string(a.Actor), ActorName: a.ActorName, Address: a.Address, Action: a.Action,
			Target: a.Target, ScopeExecutor: a.Scope.Executor, ScopeJob: a.Scope.Job, Before: a.Before, After: a.After,
		}
	}
	return event
}

func DecodeEvent(e *pb.Event) job.Event {
	event := job.Event{
		Kind: job.EventKind(e.Kind), At: decodeTime(e.At), Node: e.Node, Executor: e.Executor, Job: e.Job, Run: e.Run, Attempt: e.Attempt,
		Text: e.Text, State: job.State(e.State), Cause: job.Cause(e.Cause), ScheduledAt: decodeTime(e.ScheduledAt),
	}
	if a := e.Audit; a != nil {
		event.Audit = &job.AuditEntry{
			At: decodeTime(a.At), Actor: job.Subject(a.Actor), ActorName: a.ActorName, Address: a.Address, Action: a.Action,
			Target: a.Target, Scope: job.Scope{Executor: a.ScopeExecutor, Job: a.ScopeJob}, Before: a.Before, After: a.After,
		}
	}
	return event
}

func EncodeRegistration(r job.Registration) *pb.Registration {
	routes := Each(r.Routes, func(r job.Route) *pb.Route {
		return &pb.Route{Method: r.Method, Path: r.Path, Permission: string(r.Permission), Internal: r.Internal}
	})
	return &pb.Registration{Address: r.Address, Prefix: r.Prefix, HealthPath: r.HealthPath, Routes: routes}
}

func DecodeRegistration(r *pb.Registration) job.Registration {
	routes := Each(r.GetRoutes(), func(r *pb.Route) job.Route {
		return job.Route{Method: r.Method, Path: r.Path, Permission: job.Permission(r.Permission), Internal: r.Internal}
	})
	return job.Registration{Address: r.GetAddress(), Prefix: r.GetPrefix(), HealthPath: r.GetHealthPath(), Routes: routes}
}

func EncodeAlert(a job.Alert) *pb.Alert {
	return &pb.Alert{
		Kind: string(a.Kind), Title: a.Title, Text: a.Text, Executor: a.Executor, Job: a.Job, Run: a.Run, Url: a.URL,
		Count: a.Count, FirstAt: encodeTime(a.FirstAt), LastAt: encodeTime(a.LastAt), Emails: a.Emails, Recipient: a.Recipient,
	}
}

func DecodeAlert(a *pb.Alert) job.Alert {
	return job.Alert{
		Kind: job.AlertKind(a.Kind), Title: a.Title, Text: a.Text, Executor: a.Executor, Job: a.Job, Run: a.Run, URL: a.Url,
		Count: a.Count, FirstAt: decodeTime(a.FirstAt), LastAt: decodeTime(a.LastAt), Emails: a.Emails, Recipient: a.Recipient,
	}
}

func EncodePartlySent(e *job.PartlySent) *pb.SendResponse {
	reply := &pb.SendResponse{Left: Each(e.Left, func(u job.Unsent) *pb.Unsent { return &pb.Unsent{Index: int64(u.Index), Recipient: u.Recipient} })}
	if e.Cause != nil {
		reply.Cause = failureOf(e.Cause)
	}
	return reply
}

func DecodePartlySent(reply *pb.SendResponse) *job.PartlySent {
	e := &job.PartlySent{Left: Each(reply.Left, func(u *pb.Unsent) job.Unsent { return job.Unsent{Index: int(u.Index), Recipient: u.Recipient} })}
	if reply.Cause != nil {
		e.Cause = rebuild(reply.Cause)
	}
	return e
}
