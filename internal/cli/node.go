package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"gorm.io/gorm"

	"github.com/belfryhq/belfry/adminui"
	"github.com/belfryhq/belfry/module"
	"github.com/belfryhq/belfry/module/database"
	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/config"
	"github.com/belfryhq/belfry/rbac"
)

// nodeFlags is embedded by the commands that describe a node.
type nodeFlags struct {
	Prefix string `placeholder:"/PATH" help:"Serve everything under this path."`
	configFlag
}

// configFlag is embedded by the commands that read a configuration file.
type configFlag struct {
	Config nonEmpty `placeholder:"FILE" help:"A YAML file of further settings and plugins."`
}

// read returns the configuration file, and the defaults that it is applied to.
func (f nodeFlags) read(ctx context.Context, s Streams) (*config.File, module.Config, error) {
	file := &config.File{}
	if f.Config != "" {
		data, err := readFile(ctx, string(f.Config), s.In)
		if err == nil {
			file, err = config.Parse(fileName(string(f.Config)), data)
		}
		if err != nil {
			return nil, module.Config{}, err
		}
	}
	return file, module.Config{
		Logger:  s.logger(),
		Prefix:  strings.TrimSuffix(path.Join("/", f.Prefix), "/"),
		Access:  rbac.New(rbac.Config{}),
		Console: adminui.New(adminui.Config{}),
		// Accounts are on by default only where nobody could sign in otherwise.
		LocalAccounts: !file.HasAuthenticators(),
	}, nil
}

// dbFlag is embedded by the commands that open the database.
type dbFlag struct {
	DB string `name:"db" default:"sqlite:belfry.db" env:"BELFRY_DB" help:"sqlite:PATH, mysql://user@host:port/db or postgres://user@host:port/db. The password is in the URL, or in BELFRY_DB_PASSWORD."`
}

// url returns the database's URL with its password.
func (f dbFlag) url() (string, error) {
	password, err := readSecret(dbPasswordVariable)
	if err != nil || password == "" {
		return f.DB, err
	}
	u, err := url.Parse(f.DB)
	if err != nil || u.User == nil {
		return "", fmt.Errorf("%s needs a database URL that names a user, such as mysql://belfry@host/db", dbPasswordVariable)
	}
	if _, twice := u.User.Password(); twice {
		return "", fmt.Errorf("both the database URL and %s have a password; keep one", dbPasswordVariable)
	}
	u.User = url.UserPassword(u.User.Username(), password)
	return u.String(), nil
}

func (f dbFlag) open() (*gorm.DB, io.Closer, error) {
	url, err := f.url()
	if err != nil {
		return nil, nil, err
	}
	return openDatabase(url)
}

func openDatabase(url string) (*gorm.DB, io.Closer, error) {
	db, err := database.Open(url)
	if err != nil {
		return nil, nil, err
	}
	pool, err := db.DB()
	return db, pool, err
}

// envFilePath is empty unless the database is SQLite.
func (f dbFlag) envFilePath() string {
	file, sqlite := strings.CutPrefix(f.DB, "sqlite:")
	return choose(sqlite, filepath.Join(filepath.Dir(strings.TrimPrefix(file, "//")), envFileName), "")
}

func readSecrets(cfg *module.Config) (err error) {
	cfg.AdminToken, err = readSecret(adminTokenVariable)
	if err == nil {
		cfg.SecretKey, err = readSecret(secretKeyVariable)
	}
	return err
}

// keepEnvFile fills in missing secrets from the file, generating those that it
// lacks too, and records the URL for the other commands.
func keepEnvFile(path, url string, cfg *module.Config) error {
	file, err := readEnvFile(path)
	if err != nil {
		return err
	}
	file.set(urlVariable, url)
	for _, secret := range []struct {
		name  string
		value *string
	}{{adminTokenVariable, &cfg.AdminToken}, {secretKeyVariable, &cfg.SecretKey}} {
		if err := file.fill(secret.value, secret.name); err != nil {
			return err
		}
		if *secret.value == "" {
			*secret.value = rand.Text() + rand.Text()
			file.set(secret.name, *secret.value)
			cfg.Logger.WithField("file", path).Info("generated " + secret.name)
		}
	}
	return file.save()
}

// openPlugins applies the configuration file to cfg.
func openPlugins(file *config.File, cfg *module.Config) (closeAll func(), _ error) {
	plugins, err := file.Apply(cfg)
	if fault, ok := errors.AsType[*job.Error](err); ok && fault.Field == "SecretKey" {
		err = job.Invalid(secretKeyVariable, "%s", fault.Message)
	}
	return func() {
		if err := plugins.Close(); err != nil {
			cfg.Logger.WithError(err).Warn("a plugin did not close cleanly")
		}
	}, err
}
