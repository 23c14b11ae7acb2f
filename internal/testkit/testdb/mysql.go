package testdb

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

func mariaDB(dir, password string, opts Options) (product, error) {
	const howToInstall = "apt-get install mariadb-server, or brew install mariadb"
	server, err := findProgram("mariadbd", "/usr/sbin", howToInstall)
	if err != nil {
		return product{}, err
	}
	installer, err := findProgram("mariadb-install-db", "/usr/sbin", howToInstall)
	if err != nil {
		return product{}, err
	}
	args := mysqlArgs(dir)
	// A file for each table would be synced as it is made, whatever else is set.
	quick := []string{"--innodb-log-file-size=32M", "--debug-no-sync", "--innodb-file-per-table=OFF"}
	install := exec.Command(installer, slices.Concat(args, quick, []string{"--skip-test-db"})...)
	if !opts.Durable {
		args = append(args, quick...)
	}
	return mysqlProduct(dir, password, opts, install, server, args)
}

func mySQL(dir, password string, opts Options) (product, error) {
	server := cmp.Or(os.Getenv("BELFRY_TEST_MYSQLD"), "mysqld")
	if version, err := exec.Command(server, "--no-defaults", "--version").Output(); err != nil || bytes.Contains(version, []byte("MariaDB")) {
		return product{}, &MissingError{
			What:         fmt.Sprintf("MySQL (%s does not run, or is MariaDB)", server),
			HowToInstall: "install it, for example conda-forge's mysql-server, and set BELFRY_TEST_MYSQLD to its mysqld",
		}
	}
	args := append(mysqlArgs(dir), "--loose-mysqlx=OFF")
	quick := []string{"--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--skip-log-bin"}
	install := exec.Command(server, slices.Concat(args, quick, []string{"--initialize-insecure"})...)
	if !opts.Durable {
		args = append(args, quick...)
	}
	return mysqlProduct(dir, password, opts, install, server, args)
}

// mysqlArgs are taken by both products' installers and servers.
func mysqlArgs(dir string) []string {
	args := []string{
		"--no-defaults",
		"--datadir=" + filepath.Join(dir, "data"),
		// A starting server deletes the temporary tables it finds, even another's.
		"--tmpdir=" + dir,
		// This also keeps root@localhost, which may have no password, off TCP.
		"--skip-name-resolve",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

func mysqlProduct(dir, password string, opts Options, install *exec.Cmd, server string, args []string) (product, error) {
	initFile := filepath.Join(dir, "init.sql")
	account := "'" + user + "'@'127.0.0.1'"
	script := fmt.Sprintf("CREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", account, password)
	if err := os.WriteFile(initFile, []byte(script), 0o600); err != nil {
		return product{}, err
	}
	args = append(args,
		"--init-file="+initFile,
		"--bind-address=127.0.0.1",
		"--socket=s.sock", // relative to the data folder, whose path may be too long for a socket
		"--max-connections="+maxConnections,
	)
	if opts.Durable {
		args = append(args, "--innodb-buffer-pool-size=1G")
	} else {
		args = append(args, "--innodb-flush-log-at-trx-commit=2")
	}
	return product{
		scheme:    "mysql",
		adminDB:   "mysql",
		readyText: "ready for connections",
		crash:     os.Kill,
		install:   install,
		serve: func(port int) *exec.Cmd {
			return exec.Command(server, slices.Concat(args, []string{"--port=" + strconv.Itoa(port)}, opts.Args)...)
		},
	}, nil
}
