CREATE TABLE public.agentlite_entries (
    run bigint NOT NULL,
    seq integer NOT NULL,
    at bigint NOT NULL,
    body text NOT NULL,
    answers text
);
CREATE TABLE public.agentlite_format (
    version integer NOT NULL
);
CREATE TABLE public.agentlite_runs (
    number bigint NOT NULL,
    id text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    session text,
    base text,
    status text NOT NULL,
    epoch integer NOT NULL,
    owner text,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    last_seq integer NOT NULL
)
WITH (fillfactor='70');
ALTER TABLE public.agentlite_runs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.agentlite_runs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.agentlite_sessions (
    name text NOT NULL,
    run text NOT NULL,
    seq integer,
    length integer
);
INSERT INTO public.agentlite_entries VALUES (1, 1, 1798191058138, '{"type":"opened","kind":"agent","name":"agent","input":"First.","session":"s","cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 2, 1798191058145, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"mock","systemPrompt":null,"tools":[{"name":"pay","description":"Pay.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"First."}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 3, 1798191058148, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"One."}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 4, 1798191058150, '{"type":"started","key":"turn-1/until","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 5, 1798191058151, '{"key":"turn-1/until","type":"finished","value":true}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 6, 1798191058152, '{"type":"ended","status":"done","answer":"One.","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"First."}]},"turn-1/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 1, 1798191058157, '{"type":"opened","kind":"agent","name":"agent","input":"Second.","session":"s","history":{"runId":"s1","seq":6},"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 2, 1798191058161, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"mock","systemPrompt":null,"tools":[{"name":"pay","description":"Pay.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","earlier":"2 messages, qqfliahk3","messages":[{"role":"user","content":[{"type":"text","text":"Second."}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 3, 1798191058163, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"no"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 4, 1798191058164, '{"type":"started","key":"turn-1/until","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 5, 1798191058165, '{"key":"turn-1/until","type":"finished","value":false}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 6, 1798191058165, '{"type":"started","key":"turn-2/compact","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 7, 1798191058167, '{"type":"started","key":"turn-2/compact/model","kind":"model","input":{"model":"mock","summarizes":4}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 8, 1798191058168, '{"key":"turn-2/compact/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Summary."}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 9, 1798191058169, '{"key":"turn-2/compact","type":"finished","value":{"pruneBefore":0,"dropBefore":4,"summary":"Summary."}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 10, 1798191058170, '{"type":"started","key":"turn-2/model","kind":"model","input":{"messages":[{"role":"user","content":[{"type":"text","text":"The goal is not met yet.\nKeep working, then answer again."}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 11, 1798191058171, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Two."}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 12, 1798191058172, '{"type":"started","key":"turn-2/until","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 13, 1798191058173, '{"key":"turn-2/until","type":"finished","value":true}', NULL);
INSERT INTO public.agentlite_entries VALUES (2, 14, 1798191058173, '{"type":"ended","status":"done","answer":"Two.","transcript":{"continues":false,"items":[{"role":"user","content":[{"type":"text","text":"A summary of the earlier conversation:\nSummary."}]},{"role":"user","content":[{"type":"text","text":"Second."}]},{"role":"user","content":[{"type":"text","text":"The goal is not met yet.\nKeep working, then answer again."}]},"turn-2/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 1, 1798191058178, '{"type":"opened","kind":"graph","name":"graph","input":{"notes":[]},"shape":{"entry":"start","nodes":["start","a","b"],"links":[{"from":"start","to":"a"},{"from":"start","to":"b"},{"from":"a","to":"__end__"},{"from":"b","to":"__end__"}]},"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 2, 1798191058180, '{"type":"started","key":"start:1","kind":"node","name":"start"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 3, 1798191058181, '{"key":"start:1","type":"finished"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 4, 1798191058182, '{"type":"started","key":"fork-1/a/a:1","kind":"node","name":"a"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 5, 1798191058182, '{"type":"started","key":"fork-1/b/b:1","kind":"node","name":"b"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 6, 1798191058183, '{"type":"nested","key":"fork-1/a/a:1/agent-1","kind":"agent","name":"agent","input":"Pay."}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 7, 1798191058184, '{"key":"fork-1/b/b:1","type":"finished","value":{"notes":["b"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 8, 1798191058185, '{"type":"started","key":"fork-1/a/a:1/agent-1/turn-1/model","kind":"model","input":{"model":"mock","systemPrompt":null,"tools":[{"name":"pay","description":"Pay.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"Pay."}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 9, 1798191058187, '{"key":"fork-1/a/a:1/agent-1/turn-1/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"no"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 10, 1798191058188, '{"type":"started","key":"fork-1/a/a:1/agent-1/turn-1/until","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 11, 1798191058189, '{"key":"fork-1/a/a:1/agent-1/turn-1/until","type":"finished","value":false}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 12, 1798191058189, '{"type":"started","key":"fork-1/a/a:1/agent-1/turn-2/model","kind":"model","input":{"messages":[{"role":"user","content":[{"type":"text","text":"The goal is not met yet.\nKeep working, then answer again."}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 13, 1798191058191, '{"key":"fork-1/a/a:1/agent-1/turn-2/model","type":"failed","error":{"name":"ContextOverflowError","message":"Too long.","code":"context_overflow","fields":{"statusCode":400}},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 14, 1798191058192, '{"type":"started","key":"fork-1/a/a:1/agent-1/turn-2/compact-2","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 15, 1798191058193, '{"type":"started","key":"fork-1/a/a:1/agent-1/turn-2/compact-2/model","kind":"model","input":{"model":"mock","summarizes":2}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 16, 1798191058193, '{"key":"fork-1/a/a:1/agent-1/turn-2/compact-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Summary."}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 17, 1798191058194, '{"key":"fork-1/a/a:1/agent-1/turn-2/compact-2","type":"finished","value":{"pruneBefore":2,"dropBefore":2,"summary":"Summary."}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 18, 1798191058195, '{"type":"started","key":"fork-1/a/a:1/agent-1/turn-2/model-2","kind":"model","input":{}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 19, 1798191058196, '{"key":"fork-1/a/a:1/agent-1/turn-2/model-2","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1_1","name":"pay","arguments":"{}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 20, 1798191058209, '{"type":"waiting","key":"fork-1/a/a:1/agent-1/turn-2/approval-1","wait":{"id":"fork-1/a/a:1/agent-1/turn-2/approval-1","kind":"approval","name":"pay","arguments":{}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 21, 1798191058220, '{"key":"fork-1/a/a:1","type":"suspended"}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 22, 1798191058222, '{"type":"ended","status":"paused","waits":[{"id":"fork-1/a/a:1/agent-1/turn-2/approval-1","kind":"approval","name":"pay","arguments":{}}]}', NULL);
INSERT INTO public.agentlite_format VALUES (1);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (1, 's1', 'agent', 'agent', 's', NULL, 'done', 1, NULL, 1798191058136, 1798191058152, 6);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (3, 'g', 'graph', 'graph', NULL, NULL, 'paused', 1, NULL, 1798191058178, 1798191058222, 22);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (2, 's2', 'agent', 'agent', 's', 's1', 'done', 1, NULL, 1798191058157, 1798191058173, 14);
INSERT INTO public.agentlite_sessions VALUES ('s', 's2', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('fork', 's2', 14, 4);
SELECT pg_catalog.setval('public.agentlite_runs_number_seq', 3, true);
ALTER TABLE ONLY public.agentlite_entries
    ADD CONSTRAINT agentlite_entries_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY public.agentlite_runs
    ADD CONSTRAINT agentlite_runs_id_key UNIQUE (id);
ALTER TABLE ONLY public.agentlite_runs
    ADD CONSTRAINT agentlite_runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.agentlite_sessions
    ADD CONSTRAINT agentlite_sessions_pkey PRIMARY KEY (name);
CREATE UNIQUE INDEX agentlite_entries_run_md5_idx ON public.agentlite_entries USING btree (run, md5(answers)) WHERE (answers IS NOT NULL);
CREATE INDEX agentlite_runs_base_idx ON public.agentlite_runs USING btree (base) WHERE (base IS NOT NULL);
CREATE INDEX agentlite_runs_session_idx ON public.agentlite_runs USING btree (session) WHERE (session IS NOT NULL);
CREATE INDEX agentlite_sessions_run_idx ON public.agentlite_sessions USING btree (run);
ALTER TABLE ONLY public.agentlite_entries
    ADD CONSTRAINT agentlite_entries_run_fkey FOREIGN KEY (run) REFERENCES public.agentlite_runs(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.agentlite_runs
    ADD CONSTRAINT agentlite_runs_base_fkey FOREIGN KEY (base) REFERENCES public.agentlite_runs(id);
ALTER TABLE ONLY public.agentlite_sessions
    ADD CONSTRAINT agentlite_sessions_run_fkey FOREIGN KEY (run) REFERENCES public.agentlite_runs(id);
