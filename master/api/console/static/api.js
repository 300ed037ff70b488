// The page's only way to the hub: Salt's REST API, with the session's cookie.

export async function request(method, path, body) {
  const response = await fetch(path, {
    method,
    headers: { Accept: "application/json", "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(String(answer.return ?? response.statusText));
  return answer.return;
}

export async function runner(fun, kwarg = {}) {
  const [{ data }] = await request("POST", "/", [{ client: "runner", fun, kwarg, full_return: true }]);
  if (!data.success) throw new Error(String(data.return));
  return data.return;
}

export async function wheel(fun, kwarg = {}) {
  const [{ data }] = await request("POST", "/", [{ client: "wheel", fun, kwarg }]);
  if (!data.success) throw new Error(String(data.return));
  return data.return;
}

/** Follows the event stream. The browser reconnects by itself, and the hub goes on from the last event. */
export function follow(query, onEvent) {
  const source = new EventSource(`/events?${new URLSearchParams(query)}`);
  source.onmessage = (message) => onEvent(JSON.parse(message.data));
  return source;
}
