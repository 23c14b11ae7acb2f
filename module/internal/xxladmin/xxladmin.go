// Package xxladmin answers the endpoints of xxl-job-admin that scripts and
// auto-registration starters call. They know executors and jobs by number, and describe jobs
// in XXL-JOB's fields. It translates those, and leaves the changes to catalog and runs.
package xxladmin

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/instances"
	"github.com/belfryhq/belfry/module/internal/xxljob"
	"github.com/belfryhq/belfry/module/job"
)

// The login's cookie up to version 3.1, and from 3.2 on.
const (
	oldCookie = "XXL_JOB_LOGIN_IDENTITY"
	newCookie = "xxl_job_login_token"
)

// Endpoint is what answers at one path.
type Endpoint struct {
	http.Handler
	// Permission is the one that it asks for first, if any.
	Permission job.Permission
}

// An action returns the payload of its reply.
type action func(*request) (payload, error)

// Admin returns the endpoints by path, the old and the new alike. groupToken is for the executors that they make without one.
func Admin(s *access.Service, groupToken string) map[string]Endpoint {
	endpoints := map[string]Endpoint{}
	for _, e := range []struct {
		paths      string
		permission job.Permission
		action     action
	}{
		{"/jobgroup/pageList", job.MayRead, listGroups},
		{"/jobgroup/loadById", job.MayRead, getGroup},
		{"/jobgroup/save /jobgroup/insert", job.MayEdit, func(r *request) (payload, error) { return nil, r.addGroup(groupToken) }},
		{"/jobgroup/update", job.MayEdit, updateGroup},
		{"/jobgroup/remove /jobgroup/delete", job.MayEdit, deleteGroup},
		{"/jobinfo/pageList", job.MayRead, listJobs},
		{"/jobinfo/nextTriggerTime", job.MayRead, nextTimes},
		{"/jobinfo/add /jobinfo/insert", job.MayEdit, addJob},
		{"/jobinfo/update", job.MayEdit, updateJob},
		{"/jobinfo/remove /jobinfo/delete", job.MayEdit, deleteJob},
		{"/jobinfo/start", job.MayPause, startJob},
		{"/jobinfo/stop", job.MayPause, stopJob},
		{"/jobinfo/trigger", job.MayTrigger, triggerJob},
		{"/jobcode/save", job.MayEdit, saveScript},
		{"/joblog/getJobsByGroup", job.MayRead, listJobsOfGroup},
		{"/joblog/pageList", job.MayRead, listRuns},
		{"/joblog/logDetailCat", job.MayRead, readLog},
		{"/joblog/logKill", job.MayCancel, killRun},
		{"/joblog/clearLog", "", clearLog},
	} {
		for path := range strings.FieldsSeq(e.paths) {
			endpoints[path] = Endpoint{answering(func(w http.ResponseWriter, r *http.Request) (payload, error) {
				// Any method may change things here, and a link is enough to make a browser send its cookie with a GET.
				if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
					return nil, job.Errorf(job.ErrDenied, "these endpoints answer no request that another site has a browser make")
				}
				caller, err := s.IdentifyXXL(r, loginOf(r))
				if err != nil {
					return nil, err
				}
				return act(e.action, caller, r, readForm(w, r, maxBodyBytes))
			}), e.permission}
		}
	}
	old, recent := loginHandler{s, oldCookie}, loginHandler{s, newCookie}
	endpoints["/login"], endpoints["/auth/doLogin"] = Endpoint{Handler: answering(old.signIn)}, Endpoint{Handler: answering(recent.signIn)}
	endpoints["/logout"], endpoints["/auth/logout"] = Endpoint{Handler: answering(old.signOut)}, Endpoint{Handler: answering(recent.signOut)}
	return endpoints
}

// JobAPI returns the endpoints at which, from version 3.5 on, an executor manages its jobs with its own token.
func JobAPI(s *access.Service, executors *instances.Service) map[string]Endpoint {
	endpoints := map[string]Endpoint{}
	for path, action := range map[string]action{
		"/api/addJob": addJob, "/api/updateJob": updateJobButChildren, "/api/removeJob": deleteJob,
		"/api/startJob": startJob, "/api/stopJob": stopJob, "/api/triggerJob": triggerJob,
	} {
		endpoints[path] = Endpoint{Handler: answering(func(w http.ResponseWriter, r *http.Request) (payload, error) {
			appName, token := xxljob.Credentials(r)
			x, err := executors.XXLExecutor(r.Context(), appName, token)
			if err != nil {
				return nil, err
			}
			return act(action, s.AsExecutor(r, x.Executor), r, readJSON(w, r))
		})}
	}
	return endpoints
}

func loginOf(r *http.Request) string {
	for _, name := range []string{oldCookie, newCookie} {
		if cookie, err := r.Cookie(name); err == nil && cookie.Value != "" {
			return cookie.Value
		}
	}
	return ""
}

// loginHandler signs one generation of clients in and out.
type loginHandler struct {
	service *access.Service
	cookie  string
}

func (h loginHandler) signIn(w http.ResponseWriter, r *http.Request) (payload, error) {
	f := readForm(w, r, 16<<10)
	f.needPost(r)
	if f.err != nil {
		return nil, f.err
	}
	login, err := h.service.SignInXXL(r.Context(), f.text("userName"), f.text("password"), h.service.AddressOf(r))
	if err == nil {
		h.setCookie(w, r, login)
	}
	return nil, err
}

func (h loginHandler) signOut(w http.ResponseWriter, r *http.Request) (payload, error) {
	var f fields
	f.needPost(r)
	if f.err != nil {
		return nil, f.err
	}
	_, _, err := h.service.SignOut(r.Context(), access.XXLAdmin, loginOf(r), h.service.AddressOf(r))
	if err == nil {
		h.setCookie(w, r, access.Login{Lifetime: -time.Second})
	}
	return nil, err
}

func (h loginHandler) setCookie(w http.ResponseWriter, r *http.Request, login access.Login) {
	http.SetCookie(w, &http.Cookie{
		Name: h.cookie, Value: login.Secret, Path: "/", MaxAge: int(login.Lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https" || r.TLS != nil,
	})
}

// payload is nil, or whatever encodes as the JSON that a reply carries.
type payload any

// bare is a payload that is the whole reply.
type bare struct{ payload }

// envelope has the payload under both of its names. A starter tells a failure by the order of the fields.
type envelope struct {
	Code    int     `json:"code"`
	Message *string `json:"msg"`
	Content payload `json:"content"`
	Data    payload `json:"data"`
}

// answering gives every failure the status 200 and the code 500, which is all that clients understand.
func answering(serve func(http.ResponseWriter, *http.Request) (payload, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := serve(w, r)
		var reply payload = envelope{Code: xxljob.CodeSuccess, Content: result, Data: result}
		if whole, ok := result.(bare); ok {
			reply = whole.payload
		}
		if err != nil {
			message := "the call did not finish"
			if _, told := errors.AsType[*job.Error](err); told {
				message = err.Error()
			}
			reply = envelope{Code: xxljob.CodeFailure, Message: &message}
		}
		w.Header().Set("Content-Type", "application/json;charset=UTF-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(reply) // the client has gone
	}
}

// date is null if it is zero, and otherwise in the one form that Jackson, fastjson and Hutool all read as a java.util.Date.
type date time.Time

func (d date) MarshalJSON() ([]byte, error) {
	if time.Time(d).IsZero() {
		return []byte("null"), nil
	}
	return time.Time(d).UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000-07:00"`), nil
}

func millis(t time.Time) int64 { return max(0, t.UnixMilli()) }

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
