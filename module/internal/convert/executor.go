package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func ExecutorToProto(v job.Executor) *belfryv1.Executor {
	return &belfryv1.Executor{
		Name:        v.Name,
		Description: v.Description,
		Token:       v.Token,
		MaxRunning:  Int32(v.MaxRunning),
		Addresses:   v.Addresses,
		Labels:      eachValue(v.Labels, func(l map[string]string) *belfryv1.Labels { return &belfryv1.Labels{Values: l} }),
		Alerts:      alertsToProto(v.Alerts),
		Clear:       v.Clear,
		Jobs:        Each(v.Jobs, DefinitionToProto),
	}
}

func ExecutorFromProto(m *belfryv1.Executor) job.Executor {
	return job.Executor{
		Name:        m.GetName(),
		Description: m.GetDescription(),
		Token:       m.GetToken(),
		MaxRunning:  int(m.GetMaxRunning()),
		Addresses:   m.GetAddresses(),
		Labels:      eachValue(m.GetLabels(), (*belfryv1.Labels).GetValues),
		Alerts:      alertsFromProto(m.GetAlerts()),
		Clear:       m.GetClear(),
		Jobs:        Each(m.GetJobs(), DefinitionFromProto),
	}
}

func ExecutorInfoToProto(v job.ExecutorInfo) *belfryv1.ExecutorInfo {
	return &belfryv1.ExecutorInfo{
		Executor:     ExecutorToProto(v.Executor),
		HasToken:     v.HasToken,
		Rotating:     v.Rotating,
		Instances:    Each(v.Instances, instanceToProto),
		AbsentDrains: Each(v.AbsentDrains, drainToProto),
		Unreadable:   v.Unreadable,
	}
}

func ExecutorInfoFromProto(m *belfryv1.ExecutorInfo) job.ExecutorInfo {
	return job.ExecutorInfo{
		Executor:     ExecutorFromProto(m.GetExecutor()),
		HasToken:     m.GetHasToken(),
		Rotating:     m.GetRotating(),
		Instances:    Each(m.GetInstances(), instanceFromProto),
		AbsentDrains: Each(m.GetAbsentDrains(), drainFromProto),
		Unreadable:   m.GetUnreadable(),
	}
}

func drainToProto(v job.Drain) *belfryv1.Drain {
	return &belfryv1.Drain{InstanceId: v.InstanceID, Address: v.Address, DrainedAt: TimeToProto(v.DrainedAt)}
}

func drainFromProto(m *belfryv1.Drain) job.Drain {
	return job.Drain{InstanceID: m.GetInstanceId(), Address: m.GetAddress(), DrainedAt: TimeFromProto(m.GetDrainedAt())}
}

func instanceToProto(v job.InstanceInfo) *belfryv1.Instance {
	return &belfryv1.Instance{
		Id:       v.ID,
		Kind:     string(v.Kind),
		Address:  v.Address,
		Handlers: v.Handlers,
		Labels:   v.Labels,
		Capacity: Int32(v.Capacity),
		Running:  Int32(v.Running),
		Draining: v.Draining,
		OldToken: v.OldToken,
	}
}

func instanceFromProto(m *belfryv1.Instance) job.InstanceInfo {
	return job.InstanceInfo{
		ID:       m.GetId(),
		Kind:     job.InstanceKind(m.GetKind()),
		Address:  m.GetAddress(),
		Handlers: m.GetHandlers(),
		Labels:   m.GetLabels(),
		Capacity: int(m.GetCapacity()),
		Running:  int(m.GetRunning()),
		Draining: m.GetDraining(),
		OldToken: m.GetOldToken(),
	}
}

func NodeToProto(v job.NodeInfo) *belfryv1.Node {
	return &belfryv1.Node{
		Id:          v.ID,
		Name:        v.Name,
		ApiOnly:     v.APIOnly,
		StartedAt:   TimeToProto(v.StartedAt),
		Unreachable: v.Unreachable,
		Plugins:     Each(v.Plugins, pluginToProto),
		Problems:    Each(v.Problems, problemToProto),
	}
}

func NodeFromProto(m *belfryv1.Node) job.NodeInfo {
	return job.NodeInfo{
		ID:          m.GetId(),
		Name:        m.GetName(),
		APIOnly:     m.GetApiOnly(),
		StartedAt:   TimeFromProto(m.GetStartedAt()),
		Unreachable: m.GetUnreachable(),
		Plugins:     Each(m.GetPlugins(), pluginFromProto),
		Problems:    Each(m.GetProblems(), problemFromProto),
	}
}

func pluginToProto(v job.PluginInfo) *belfryv1.Plugin {
	return &belfryv1.Plugin{Kind: string(v.Kind), Name: v.Name, Problem: v.Problem, Restarts: v.Restarts, Dropped: v.Dropped}
}

func pluginFromProto(m *belfryv1.Plugin) job.PluginInfo {
	return job.PluginInfo{Kind: job.PluginKind(m.GetKind()), Name: m.GetName(), Problem: m.GetProblem(), Restarts: m.GetRestarts(), Dropped: m.GetDropped()}
}
