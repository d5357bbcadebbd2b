package testserver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	krb "github.com/jcmturner/gokrb5/v8/client"
)

const (
	nameNodeClass = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNodeClass = "org.apache.hadoop.hdfs.server.datanode.DataNode"
	haAdminClass  = "org.apache.hadoop.hdfs.tools.DFSHAAdmin"
)

// HDFS is a cluster with one data node. Without Kerberos, its superuser is the user who runs the test.
type HDFS struct {
	NameNodes []string // host:port
	ConfDir   string   // a value for HADOOP_CONF_DIR; with two name nodes, the nameservice is "ns"
	DataDir   string   // holds the data node's blocks
	KDC       *KDC     // nil unless the cluster uses Kerberos
	admin     *krb.Client
	folder    string
	jars      string
	active    *process
	client    *hdfs.Client
}

// StartHDFS starts an empty cluster with one name node.
func StartHDFS(t testing.TB) *HDFS {
	t.Helper()
	h := newHDFS(t, FreeAddress(t))
	h.configure(t, "hdfs://"+h.NameNodes[0], "dfs.namenode.http-address=127.0.0.1:0")
	h.java(t, "nn1", nameNodeClass, "-format", "-nonInteractive").succeed(t)
	h.active = h.java(t, "nn1", nameNodeClass)
	h.startDataNode(t)
	return h
}

// StartHDFSHA starts an empty cluster with two name nodes, of which the second is active.
// It uses Kerberos, and encrypts both calls and blocks.
func StartHDFSHA(t testing.TB) *HDFS {
	t.Helper()
	h := newHDFS(t, FreeAddress(t), FreeAddress(t))
	shared := filepath.Join(h.folder, "shared")
	must(t, os.Mkdir(shared, 0o755))
	h.configure(t, "hdfs://ns", append(h.secure(t), "dfs.nameservices=ns", "dfs.ha.namenodes.ns=nn1,nn2", "dfs.ha.namenode.id=${nn}",
		"dfs.namenode.rpc-address.ns.nn1="+h.NameNodes[0], "dfs.namenode.http-address.ns.nn1="+FreeAddress(t),
		"dfs.namenode.rpc-address.ns.nn2="+h.NameNodes[1], "dfs.namenode.http-address.ns.nn2="+FreeAddress(t),
		"dfs.namenode.shared.edits.dir=file://"+shared,
		"dfs.client.failover.proxy.provider.ns=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider")...)
	h.java(t, "nn1", nameNodeClass, "-format", "-nonInteractive").succeed(t)
	must(t, os.CopyFS(filepath.Join(h.folder, "nn2"), os.DirFS(filepath.Join(h.folder, "nn1"))))
	standby := h.java(t, "nn1", nameNodeClass)
	h.active = h.java(t, "nn2", nameNodeClass)
	standby.await(t, listening(h.NameNodes[0]))
	h.active.await(t, listening(h.NameNodes[1]))
	h.java(t, "nn1", haAdminClass, "-transitionToActive", "nn2").succeed(t)
	h.startDataNode(t)
	return h
}

const serverPrincipal = "hdfs/localhost"

// secure starts a KDC, and gives the settings that use it.
func (h *HDFS) secure(t testing.TB) []string {
	t.Helper()
	h.KDC = StartKDC(t)
	keytab := h.KDC.AddUser(t, serverPrincipal, time.Hour)
	h.KDC.Kinit(t, serverPrincipal, keytab, filepath.Join(h.folder, "tickets"))
	h.admin = h.KDC.client(t, serverPrincipal, keytab)
	for i, address := range h.NameNodes {
		h.NameNodes[i] = strings.Replace(address, "127.0.0.1", "localhost", 1)
	}
	return []string{
		"realm=" + Realm, "hadoop.security.authentication=kerberos", "dfs.block.access.token.enable=true",
		"ignore.secure.ports.for.testing=true", "hadoop.rpc.protection=privacy", "dfs.data.transfer.protection=privacy",
		"dfs.namenode.keytab.file=" + keytab, "dfs.namenode.kerberos.principal=hdfs/_HOST@${realm}",
		"dfs.datanode.keytab.file=" + keytab, "dfs.datanode.kerberos.principal=hdfs/_HOST@${realm}",
		"dfs.web.authentication.kerberos.keytab=" + h.KDC.AddUser(t, "HTTP/localhost", time.Hour),
		"dfs.web.authentication.kerberos.principal=HTTP/localhost@${realm}",
	}
}

// KillActive kills the active name node.
func (h *HDFS) KillActive() { h.active.kill() }

// ActivateStandby makes the first of two name nodes active, after KillActive.
func (h *HDFS) ActivateStandby(t testing.TB) {
	t.Helper()
	h.java(t, "nn1", haAdminClass, "-transitionToActive", "--forceactive", "nn1").succeed(t)
	must(t, h.connect())
}

func newHDFS(t testing.TB, nameNodes ...string) *HDFS {
	t.Helper()
	if _, err := exec.LookPath("java"); err != nil {
		missing(t, "java")
	}
	folder := t.TempDir()
	return &HDFS{
		NameNodes: nameNodes, ConfDir: filepath.Join(folder, "conf"), DataDir: filepath.Join(folder, "data"),
		folder: folder, jars: installed(t, "hadoop/pyspark/jars"),
	}
}

func (h *HDFS) configure(t testing.TB, defaultFS string, settings ...string) {
	t.Helper()
	// The servers refuse to start without these folders on the class path.
	for _, name := range []string{"hdfs", "datanode", "static"} {
		must(t, os.MkdirAll(filepath.Join(h.ConfDir, "webapps", name), 0o755))
	}
	settings = append(settings, "dfs.replication=1", "dfs.webhdfs.enabled=false", "dfs.heartbeat.interval=1",
		"dfs.namenode.safemode.extension=0", "dfs.namenode.name.dir=file://"+h.folder+"/${nn}",
		"dfs.datanode.hostname=localhost", "dfs.datanode.address=127.0.0.1:0",
		"dfs.datanode.ipc.address=127.0.0.1:0", "dfs.datanode.http.address=127.0.0.1:0",
		"dfs.blocksize=1048576", "ipc.client.connect.max.retries=1")
	core := []string{"fs.defaultFS=" + defaultFS, "hadoop.tmp.dir=" + h.DataDir}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "hadoop.") { // some are read before hdfs-site.xml is
			core = append(core, setting)
		}
	}
	for name, content := range map[string]string{
		"core-site.xml": siteXML(core...),
		"hdfs-site.xml": siteXML(settings...),
		"log4j.properties": "log4j.rootLogger=WARN,c\nlog4j.appender.c=org.apache.log4j.ConsoleAppender\n" +
			"log4j.appender.c.layout=org.apache.log4j.SimpleLayout\n",
	} {
		must(t, os.WriteFile(filepath.Join(h.ConfDir, name), []byte(content), 0o644))
	}
}

func siteXML(settings ...string) string {
	var properties strings.Builder
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&properties, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	return "<configuration>\n" + properties.String() + "</configuration>\n"
}

// java runs a Hadoop class, with nameNode as the value of ${nn} in the settings.
func (h *HDFS) java(t testing.TB, nameNode string, classAndArgs ...string) *process {
	t.Helper()
	args := []string{
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true",
		"-Dnn=" + nameNode, "-cp", h.ConfDir + ":" + h.jars + "/*",
	}
	env := []string{"HADOOP_USER_NAME=" + superuser()}
	if h.KDC != nil {
		env = []string{"KRB5CCNAME=" + filepath.Join(h.folder, "tickets")}
		args = append(args, "-Djava.security.krb5.conf="+h.KDC.Config, "--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED")
	}
	return start(t, env, "java", append(args, classAndArgs...)...)
}

func superuser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "hdfs"
}

// startDataNode returns when a write succeeds: the ports open well before that.
func (h *HDFS) startDataNode(t testing.TB) {
	t.Helper()
	dataNode := h.java(t, "nn1", dataNodeClass)
	h.active.await(t, h.connect)
	t.Cleanup(func() { _ = h.client.Close() })
	dataNode.await(t, func() error { return h.write("/ready", []byte{1}) })
	h.Remove(t, "/ready")
}

func (h *HDFS) connect() error {
	options := hdfs.ClientOptions{Addresses: h.NameNodes, User: superuser()}
	if h.KDC != nil {
		options.KerberosClient, options.KerberosServicePrincipleName, options.DataTransferProtection = h.admin, serverPrincipal, "privacy"
	}
	client, err := hdfs.NewClient(options)
	if err != nil {
		return err
	}
	// This fills a cache that concurrent calls would race for.
	if _, err := client.ServerDefaults(); err != nil {
		return errors.Join(err, client.Close())
	}
	if h.client != nil {
		_ = h.client.Close()
	}
	h.client = client
	return nil
}

// Client is the superuser's connection.
func (h *HDFS) Client() *hdfs.Client { return h.client }

// Put writes or replaces a file, with its folders. The time is cut to whole seconds.
func (h *HDFS) Put(t testing.TB, name string, content []byte, modified time.Time) {
	t.Helper()
	must(t, h.client.MkdirAll(path.Dir(name), 0o755))
	must(t, h.write(name, content))
	must(t, h.client.Chtimes(name, modified, modified))
}

func (h *HDFS) write(name string, content []byte) error {
	if err := h.client.RemoveAll(name); err != nil {
		return err
	}
	file, err := h.client.Create(name)
	if err != nil {
		return err
	}
	if len(content) > 0 { // writing nothing would start a block that never completes
		if _, err := file.Write(content); err != nil {
			return err
		}
	}
	err = file.Close()
	for tries := 0; errors.Is(err, hdfs.ErrReplicating) && tries < 4000; tries++ {
		time.Sleep(5 * time.Millisecond)
		err = file.Close()
	}
	return err
}

// Read gives a file's content.
func (h *HDFS) Read(t testing.TB, name string) []byte {
	t.Helper()
	content, err := h.client.ReadFile(name)
	must(t, err)
	return content
}

// List gives the sorted paths of the files below a folder.
func (h *HDFS) List(t testing.TB, folder string) []string {
	t.Helper()
	var names []string
	must(t, h.client.Walk(folder, func(name string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	slices.Sort(names)
	return names
}

// Remove deletes a file, or a folder with all it holds.
func (h *HDFS) Remove(t testing.TB, name string) {
	t.Helper()
	must(t, h.client.RemoveAll(name))
}
