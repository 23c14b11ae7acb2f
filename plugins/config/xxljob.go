package config

import (
	"cmp"

	"github.com/belfryhq/belfry/internal/yamlfile"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// xxlJobConfig switches on the endpoints of xxl-job-admin that manage jobs.
type xxlJobConfig struct {
	Place yamlfile.Place

	AdminAPI *bool  `json:"admin_api"`
	TokenEnv string `json:"token_env"`
	JobAPI   *bool  `json:"job_api"`
}

func (c xxlJobConfig) fill(cfg *module.XXLJobConfig) (err error) {
	cfg.AdminAPI, cfg.JobAPI = *cmp.Or(c.AdminAPI, &cfg.AdminAPI), *cmp.Or(c.JobAPI, &cfg.JobAPI)
	if c.TokenEnv != "" {
		cfg.Token, err = outbound.Secret("token", "", c.TokenEnv)
	}
	return locateError(c.Place, err)
}
