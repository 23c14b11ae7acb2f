package service

import "github.com/belfryhq/belfry/module/job"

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
