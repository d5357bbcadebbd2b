package main

import (
	"compress/zlib"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Another module cannot import internal packages, so this shows that the exported ones suffice.
func TestTheExampleBuildsAndRunsInAModuleOfItsOwn(t *testing.T) {
	const module = "github.com/radaroutputrestructure/radar-output-restructure"
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	clone, err := filepath.Abs("../..")
	must(err)
	dir, topics := t.TempDir(), filepath.Join(clone, "examples/topics/questionnaire_mood")
	run := func(program string, args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, args...)
		var log strings.Builder
		command.Dir, command.Stderr, command.Env = dir, &log, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0")
		out, err := command.Output()
		if err != nil {
			t.Fatalf("%s %q: %v\n%s", program, args, err, &log)
		}
		return string(out)
	}
	// The project's requirements and sums stand in for go mod tidy, which needs the network.
	for _, name := range []string{"main.go", "restructure.yml", "../../go.mod", "../../go.sum"} {
		content, err := os.ReadFile(name)
		must(err)
		must(os.WriteFile(filepath.Join(dir, filepath.Base(name)), content, 0o644))
	}
	run("go", "mod", "edit", "-module", "example.org/mine", "-require", module+"@v0.0.0", "-replace", module+"="+clone)
	run("go", "build", "-buildvcs=false", "-o", "mine.exe")

	mine := filepath.Join(dir, "mine.exe")
	run(mine, topics)
	run(mine, "verify", topics)
	for _, folder := range []string{"treatment/user-1", "control/user-2", "unassigned/user-3"} {
		stored, err := os.ReadFile(firstMatch(t, filepath.Join(dir, "output", folder, "questionnaire_mood/*.csv.zz")))
		must(err)
		content, err := zlib.NewReader(strings.NewReader(string(stored)))
		must(err)
		if text, err := io.ReadAll(content); err != nil || !strings.Contains(string(text), ","+filepath.Base(folder)+",") {
			t.Errorf("%s holds %q: %v", folder, text, err)
		}
	}
	if rows := run(mine, "export", "--topic", "questionnaire_mood", "--as", "json"); strings.Count(rows, "\n") != 11 {
		t.Errorf("export gives %s", rows)
	}
}

func firstMatch(t *testing.T, pattern string) string {
	t.Helper()
	names, err := filepath.Glob(pattern)
	if len(names) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return names[0]
}
