package main

import "testing"

func TestCronNextReadsADialectAndSaysItInWords(t *testing.T) {
	s := newShell(t)
	next := func(expr string, flags ...string) (stdout, stderr string) {
		return s.exits(0, append([]string{"cron", "next", expr, "--after", "2027-01-02", "--count", "1"}, flags...)...)
	}
	times, words := next("0 0 9 ? * 1-5", "--dialect", "spring")
	s.match(times, `^2027-01-04T09:00:00Z\s*$`)
	s.match(words, `^On Mon–Fri, at 09:00 \(UTC\)\s*$`)
	times, _ = next("0 6 */10 * FRI", "--dialect", "kubernetes")
	s.match(times, `^2027-01-08T06:00:00Z\s*$`)
	times, words = next("0 0 9 ? * 1-5")
	s.match(times, `^2027-01-03T09:00:00Z\s*$`)
	s.match(words, `(?s)Sun.*Thu.*MON-FRI.*dialect`)
	s.fails(2, "kubernetes", "cron", "next", "@daily", "--dialect", "vixie")
}

func TestApplySaysSchedulesInWords(t *testing.T) {
	s := newShell(t)
	s.serve()
	s.write("jobs.yaml", `executors: [{name: shop, jobs: [{name: send, handler: send, schedules: [
  {cron: "0 0 9 ? * 1-5", dialect: spring, zone: UTC}, {every: 2w, start: "2027-01-04 06:30", zone: Europe/Berlin}]}]}]`)
	_, words := s.exits(0, "apply", "-f", "jobs.yaml")
	s.match(words, `shop/send: On Mon–Fri, at 09:00 \(UTC\)\nshop/send: Every 14 days, at 06:30, from 2027-01-04 06:30 \(Europe/Berlin\)`)
	s.match(s.run("jobs"), `spring.*every 14d`)
	s.equal(s.apply(s.run("export")), "nothing to change")
}
