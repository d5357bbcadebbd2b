//go:build unix

// Package acceptance tests the program as its operators meet it: as a process, against real servers.
// Records are numbered, and each test ends by counting them in the output and by running verify.
package acceptance

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/binary"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
)

const module = "../../.."

var (
	// root holds the program, the servers' data and the sites. Other users may enter it.
	root, program string

	sharedMinIO     = shared(testserver.StartMinIO)
	sharedSeaweedFS = shared(testserver.StartSeaweedFS)
	sharedAzurite   = shared(testserver.StartAzurite)
	sharedHDFS      = shared(testserver.StartHDFS)

	starting sync.Mutex
	atEnd    []func()
)

func TestMain(m *testing.M) {
	var err error
	root, err = os.MkdirTemp("", "acceptance")
	if err == nil {
		defer os.RemoveAll(root) //nolint:errcheck // nobody is left to tell
		err = os.Chmod(root, 0o755)
	}
	if err == nil {
		program = filepath.Join(root, "radar-output-restructure")
		err = binary.Build(module, program)
	}
	if err == nil {
		err = flag.Set("test.parallel", "6") // the tests mostly wait; the command line is read later, and wins
	}
	if err != nil {
		log.Panic(err)
	}
	m.Run()
	for _, stop := range slices.Backward(atEnd) {
		stop()
	}
}

// shared starts a server for the first test that asks, and keeps it for the others.
func shared[Server any](start func(testing.TB) *Server) func(*testing.T) *Server {
	var once sync.Mutex
	var server *Server
	return func(t *testing.T) *Server {
		once.Lock()
		defer once.Unlock()
		if server == nil {
			server = start(untilTheEnd{t})
		}
		return server
	}
}

// untilTheEnd is a test whose servers and folders outlive it.
type untilTheEnd struct{ testing.TB }

func (untilTheEnd) Context() context.Context { return context.Background() }
func (t untilTheEnd) TempDir() string        { return newFolder(t) }

func (untilTheEnd) Cleanup(stop func()) {
	starting.Lock()
	defer starting.Unlock()
	atEnd = append(atEnd, stop)
}

func newFolder(t testing.TB) string {
	folder, err := os.MkdirTemp(root, "site") //nolint:usetesting // t.TempDir ends with one test, and is closed to other users
	must(t, err)
	must(t, os.Chmod(folder, 0o755))
	return folder
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience only ends a test that hangs. No test measures time by it.
const patience = 2 * time.Minute

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
