package e2e

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the console in")

// browser drives Chromium through WebDriver.
type browser struct {
	t   *testing.T
	url string
}

func openBrowser(t *testing.T) *browser {
	chromium, err := exec.LookPath("chromium")
	if _, noDriver := exec.LookPath("chromedriver"); err != nil || noDriver != nil {
		t.Skip("this needs chromium and chromedriver")
	}
	driver := exec.Command("chromedriver", "--port=0")
	said, err := driver.StdoutPipe()
	must(t, err)
	must(t, driver.Start())
	t.Cleanup(func() { _, _ = driver.Process.Kill(), driver.Wait() })
	b := &browser{t: t}
	for lines := bufio.NewScanner(said); b.url == "" && lines.Scan(); {
		if port := regexp.MustCompile(`successfully on port (\d+)`).FindStringSubmatch(lines.Text()); port != nil {
			b.url = "http://127.0.0.1:" + port[1]
		}
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--window-size=1280,860", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	options := object{"goog:chromeOptions": object{"binary": chromium, "args": args}}
	b.url += fmt.Sprint("/session/", b.send("POST", "/session", object{"capabilities": object{"alwaysMatch": options}}).(object)["sessionId"])
	t.Cleanup(func() { b.send("DELETE", "", nil) })
	return b
}

type object = map[string]any

func (b *browser) send(method, path string, body object) any {
	b.t.Helper()
	var content io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		must(b.t, err)
		content = bytes.NewReader(encoded)
	}
	request, err := http.NewRequest(method, b.url+path, content)
	must(b.t, err)
	response, err := http.DefaultClient.Do(request)
	must(b.t, err)
	defer response.Body.Close()
	var answer struct{ Value any }
	must(b.t, json.NewDecoder(response.Body).Decode(&answer))
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s %s: %v", method, path, answer.Value)
	}
	return answer.Value
}

func (b *browser) run(script string, args ...any) any {
	b.t.Helper()
	return b.send("POST", "/execute/sync", object{"script": script, "args": append([]any{}, args...)})
}

// find waits for a visible element that a selector matches and that holds some text, and runs a script on it.
func (b *browser) find(selector, text, then string) {
	b.t.Helper()
	script := `const it = [...document.querySelectorAll(arguments[0])].find((e) => e.checkVisibility() && e.textContent.includes(arguments[1]));
		if (it) {` + then + `} return Boolean(it)`
	for deadline := time.Now().Add(time.Minute); b.run(script, selector, text) != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("no %s with %q in:\n%s", selector, text, b.run("return document.body.innerText"))
		}
	}
}

func (b *browser) see(selector, text string)   { b.t.Helper(); b.find(selector, text, "") }
func (b *browser) click(selector, text string) { b.t.Helper(); b.find(selector, text, "it.click()") }

// WebDriver's codes for keys.
const (
	keyTab   = "\ue004"
	keyEnter = "\ue007"
	keyEsc   = "\ue00c"
)

// press types on the real keyboard, at whatever has the focus.
func (b *browser) press(keys string) {
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.send("POST", "/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}})
}

func (b *browser) picture(name string) {
	if *screenshots != "" {
		png, err := base64.StdEncoding.DecodeString(b.send("GET", "/screenshot", nil).(string))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
	}
}
