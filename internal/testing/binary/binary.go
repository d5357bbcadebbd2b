// Package binary builds the program for the tests that run it as a process.
package binary

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Build gives the program the race detector if the tests have it. A test that runs the program must also call [Code].
func Build(module, path string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	command := exec.Command("go", append(args, "./cmd/radar-output-restructure")...)
	command.Dir, command.Stderr = module, os.Stderr
	return command.Run()
}

var (
	reading sync.Once
	code    = map[string]string{}
	errCode error
)

// Code gives the program's Go files by name. Reading them in a test is also what makes go test drop a cached result when one has changed.
func Code(t testing.TB, module string) map[string]string {
	reading.Do(func() {
		errCode = fs.WalkDir(os.DirFS(module), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && (name == "examples" || name == "bench" || name != "." && name[0] == '.') {
				return fs.SkipDir
			}
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			text, err := os.ReadFile(filepath.Join(module, name))
			code[name] = string(text)
			return err
		})
	})
	if errCode != nil {
		t.Fatal(errCode)
	}
	return code
}
