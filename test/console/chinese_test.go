package console_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/rbac"
)

func TestErrorsAndReasonsAreInChineseAndAHandlersWordsAreNot(t *testing.T) {
	const lookalike = "the job was deleted"
	s := newSite(t, map[string]job.Handler{"work": func(context.Context, *job.Run) error { return errors.New(lookalike) }})
	s.create("shop", working("mail", "", job.Cron("@yearly"), job.Every(24*time.Hour)), working("retried", "", job.Retries(1, time.Hour)))
	p := s.signedIn("robin", rbac.Editor)
	p.ClickOn("[data-open=preferences]")
	p.Fill("language", "zh-CN")
	p.Click("Save")
	p.Sees("运行记录")

	later := must(s.Trigger(t.Context(), job.Trigger{Job: ref("mail"), Delay: time.Hour})).ID
	p.goTo("/runs/%d", later)
	p.Sees("尚未到运行时间")

	retried := s.start("retried")
	p.goTo("/runs/%d", retried)
	p.Sees("将于 20")
	must(s.CancelRun(t.Context(), retried))
	p.goTo("/runs/%d", retried)
	p.Until("/由 .+ 取消/.test(document.querySelector('.outcome').innerText)")

	p.goTo("/runs/%d", s.finish("mail").ID)
	p.Until("document.querySelector('.outcome pre').innerText === '" + lookalike + "'")

	p.goTo("/job/edit?name=shop/mail")
	p.Fill("schedules[0].cron", "0 0 9 ? * 1-5")
	p.Sees("有歧义：在 Quartz 中是")
	p.Fill("schedules[0].cron", "1 2 3")
	p.Click("保存")
	p.isToldAt("schedules[0].cron", `"1 2 3" 有 3 个字段`)
	p.Fill("schedules[0].cron", "@yearly")
	p.Fill("schedules[1].every", "soon")
	p.Click("保存")
	p.isToldAt("schedules[1].every", `"soon" 不是时长`)

	p.goTo("/job?name=shop/absent")
	p.Sees("任务 shop/absent 不存在")
	p.wasRefused(http.StatusBadRequest, http.StatusNotFound)
}
