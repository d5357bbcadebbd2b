//go:build unix

// Package deploy_test runs the commands and settings of the shipped deployments against real servers.
package deploy_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/binary"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
)

const (
	program        = "radar-output-restructure"
	mountedFile    = "/etc/radar-output/config.yaml"
	sourceBucket   = "radar-intermediate-storage"
	targetBucket   = "radar-output-storage"
	exampleRecords = 1500
)

var executable string

func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "deploy"))
	defer os.RemoveAll(folder) //nolint:errcheck // nobody is left to tell
	executable = filepath.Join(folder, program)
	if err := binary.Build("..", executable); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readYAML(t *testing.T, path string, into any) {
	t.Helper()
	if err := yaml.Unmarshal(must(os.ReadFile(path)), into); err != nil {
		t.Fatal(err)
	}
}

// stack stands in for the containers: an object store, Redis, and the program with its settings.
type stack struct {
	settings string
	store    *testserver.S3
}

// newStack changes the settings only in their addresses, and in taking files however young they are.
func newStack(t *testing.T, store *testserver.S3, settingsFile string) *stack {
	t.Helper()
	binary.Code(t, "..")
	s := &stack{filepath.Join(t.TempDir(), "config.yaml"), store}
	settings := strings.NewReplacer("http://seaweedfs:8333", store.Endpoint, "http://minio:9000", store.Endpoint,
		"redis://redis:6379", testserver.StartRedis(t).URI,
		"minimumFileAge: 60", "minimumFileAge: 0", `":8181"`, testserver.FreeAddress(t)).Replace(string(must(os.ReadFile(settingsFile))))
	if err := os.WriteFile(s.settings, []byte(settings), 0o644); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *stack) command(t *testing.T, args ...string) *exec.Cmd {
	args = slices.Clone(args)
	args[slices.Index(args, mountedFile)] = s.settings
	command := exec.CommandContext(t.Context(), executable, args...)
	command.Stdout, command.Stderr = t.Output(), t.Output()
	for _, side := range []string{"SOURCE", "TARGET"} {
		command.Env = append(command.Env, side+"_S3_ACCESS_TOKEN="+s.store.AccessKey, side+"_S3_SECRET_KEY="+s.store.SecretKey)
	}
	return command
}

func (s *stack) run(t *testing.T, args ...string) {
	t.Helper()
	if err := s.command(t, args...).Run(); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
}

// serve starts a service, and gives its URL. At the end of the test it must stop cleanly on SIGTERM.
func (s *stack) serve(t *testing.T, args ...string) string {
	t.Helper()
	address := testserver.FreeAddress(t)
	if i := slices.Index(args, "--listen"); i >= 0 {
		args = slices.Concat(args[:i], args[i+2:])
	}
	service := s.command(t, slices.Concat(args, []string{"--listen", address})...)
	service.Cancel = func() error { return service.Process.Signal(syscall.SIGTERM) }
	service.WaitDelay = time.Minute
	if err := service.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		err := service.Wait()
		if !service.ProcessState.Success() {
			t.Errorf("the service ended with %v", err)
		}
	})
	return "http://" + address
}

// await gives the first page at url that has the status 200 and matches the pattern.
func await(t *testing.T, url, pattern string) (page []byte) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if response, err := http.Get(url); err == nil {
			page, _ = io.ReadAll(response.Body)
			if response.Body.Close() == nil && response.StatusCode == http.StatusOK && regexp.MustCompile(pattern).Match(page) {
				return page
			}
		}
	}
	t.Fatalf("%s never gave %s:\n%s", url, pattern, page)
	return nil
}

const passHasEnded = `radar_output_last_success_timestamp_seconds\{task="restructure"\} [1-9]`

func (s *stack) checkOutput(t *testing.T) {
	t.Helper()
	rows := 0
	for _, key := range s.store.List(t, targetBucket, "output/demo-study/") {
		if strings.HasSuffix(key, ".csv.gz") {
			content := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(s.store.Read(t, targetBucket, key))))))
			rows += bytes.Count(content, []byte("\n")) - 1
		}
	}
	if rows != exampleRecords {
		t.Errorf("the output has %d rows, want %d", rows, exampleRecords)
	}
	s.run(t, "verify", "-F", mountedFile)
}

func TestTheComposeStackConvertsTheExamples(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Entrypoint, Command, Volumes []string
			Healthcheck                  struct{ Test []string }
		}
	}
	readYAML(t, "../docker-compose.yml", &compose)
	store, filer := testserver.StartSeaweedFSAs(t, compose.Services["seaweedfs"].Command...)
	onThisMachine := strings.NewReplacer("http://seaweedfs:8888", filer, "http://127.0.0.1:8333", store.Endpoint, "$$", "$")
	runInExamples := func(args []string) {
		for i := range args {
			args[i] = onThisMachine.Replace(args[i])
		}
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Dir = "../examples"
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", args, err, out)
		}
	}
	runInExamples(compose.Services["seaweedfs"].Healthcheck.Test[1:]) // after CMD
	runInExamples(slices.Concat(compose.Services["examples"].Entrypoint, compose.Services["examples"].Command))

	service := compose.Services["restructure"]
	s := newStack(t, store, filepath.Join("..", strings.TrimSuffix(service.Volumes[0], ":"+mountedFile+":ro")))

	metrics := s.serve(t, service.Command...) + "/metrics"
	await(t, metrics, passHasEnded)
	await(t, metrics, strings.Replace(passHasEnded, "restructure", "iceberg", 1))
	s.run(t, service.Healthcheck.Test[2:]...) // after CMD and the program
	s.checkOutput(t)
}

type podTemplate struct {
	Spec struct {
		Containers []struct {
			Args      []string
			Liveness  probe `yaml:"livenessProbe"`
			Readiness probe `yaml:"readinessProbe"`
		}
	}
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

type workload struct {
	Spec struct {
		Replicas int
		Template podTemplate
		Job      *workload `yaml:"jobTemplate"`
	}
}

func TestKubernetesReplicasConvertEachRecordOnceAndServeWhatIsWatched(t *testing.T) {
	var deployment, cronJob workload
	readYAML(t, "kubernetes/deployment.yaml", &deployment)
	readYAML(t, "kubernetes/cleaner.yaml", &cronJob)
	worker, s := deployment.Spec.Template.Spec.Containers[0], newStack(t, testserver.StartMinIO(t), "kubernetes/config.yaml")
	examples := os.DirFS("../examples")
	for _, path := range must(fs.Glob(examples, "topics/*/*/*.avro")) {
		s.store.Put(t, sourceBucket, path, must(fs.ReadFile(examples, path)))
	}

	var urls []string
	for range deployment.Spec.Replicas {
		urls = append(urls, s.serve(t, worker.Args...))
	}
	var metrics []byte
	for _, url := range urls {
		await(t, url+worker.Liveness.Get.Path, "")
		await(t, url+worker.Readiness.Get.Path, "")
		metrics = append(metrics, await(t, url+"/metrics", passHasEnded)...)
	}
	for _, name := range regexp.MustCompile(`radar_output_\w+`).FindAll(must(os.ReadFile("kubernetes/alerts.yaml")), -1) {
		if !bytes.Contains(metrics, append(slices.Clip(name), '{')) {
			t.Errorf("an alert uses %s, which is not served", name)
		}
	}

	sources := s.store.List(t, sourceBucket, "")
	s.run(t, cronJob.Spec.Job.Spec.Template.Spec.Containers[0].Args...)
	if left := s.store.List(t, sourceBucket, ""); !slices.Equal(left, sources) {
		t.Errorf("the cleaner deleted young files, and left %q", left)
	}
	s.checkOutput(t)
}
