CREATE TABLE public.agentlite_blobs (
    run bigint NOT NULL,
    hash text NOT NULL,
    "json" text NOT NULL
);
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
    driver text,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    last_seq integer NOT NULL,
    data_owner text,
    base_seq integer,
    alone_from integer,
    last_write bigint DEFAULT 0 NOT NULL,
    wake_at bigint,
    excerpt text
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
CREATE TABLE public.agentlite_spend (
    run bigint NOT NULL,
    day text NOT NULL,
    model_calls double precision NOT NULL,
    input_tokens double precision NOT NULL,
    output_tokens double precision NOT NULL,
    cached_tokens double precision NOT NULL,
    cache_write_tokens double precision NOT NULL,
    cost_usd double precision
);
INSERT INTO public.agentlite_entries VALUES (1, 1, 1798722697982, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"work","session":"joined","usesOwnHistory":false,"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 2, 1798722697989, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"work"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 3, 1798722697992, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"work","arguments":"{}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 4, 1798722697998, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"work","input":{}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 5, 1798722698578, '{"key":"turn-1/tool-1","type":"finished","value":{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"worked"}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 6, 1798722698582, '{"type":"started","key":"turn-2/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 7, 1798722698583, '{"key":"turn-2/news","type":"finished","value":{"messages":[{"runId":"j2","at":1798722698280,"message":{"role":"user","content":[{"type":"text","text":"hurry"}]}}],"calls":[]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 1, 1798722698584, '{"type":"opened","format":2,"kind":"joined","name":"support","input":null,"session":"joined","joined":{"hostId":"j1"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (3, 2, 1798722698584, '{"type":"ended","status":"done"}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 8, 1798722698587, '{"type":"started","key":"turn-2/model","kind":"model","input":{"messages":[{"role":"user","content":[{"type":"text","text":"hurry"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 9, 1798722698588, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: hurry"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (1, 10, 1798722698590, '{"type":"ended","status":"done","answer":"Re: hurry","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"work"}]},"turn-1/model","turn-1/tool-1",{"role":"user","content":[{"type":"text","text":"hurry"}]},"turn-2/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (5, 1, 1798722698658, '{"type":"opened","format":2,"name":"message","input":{"role":"assistant","content":[{"type":"text","text":"Sam here."}],"finish":"stop"},"session":"joined","kind":"appended","seq":1,"at":1798722698653,"history":{"runId":"j1","seq":10}}', NULL);
INSERT INTO public.agentlite_entries VALUES (5, 2, 1798722698659, '{"type":"ended","status":"done","transcript":{"continues":true,"items":[{"role":"assistant","content":[{"type":"text","text":"Sam here."}],"finish":"stop"}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 1, 1798722698665, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"refund","session":"talked","usesOwnHistory":false,"owner":"ann","cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 2, 1798722698666, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 3, 1798722698667, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 4, 1798722698668, '{"type":"waiting","key":"turn-1/approval-1","wait":{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 5, 1798722698678, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"This call did not finish: it was waiting for a person, who has not approved it."}],"isError":true}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 6, 1798722698689, '{"type":"resumed"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 7, 1798722698692, '{"type":"started","key":"turn-1/waiting","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 8, 1798722698692, '{"key":"turn-1/waiting","type":"finished","value":[1]}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 9, 1798722698694, '{"type":"started","key":"turn-2/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 10, 1798722698694, '{"key":"turn-2/news","type":"finished","value":{"messages":[{"runId":"t2","at":1798722698682,"message":{"role":"user","content":[{"type":"text","text":"any news?"}]}}],"calls":[]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (8, 1, 1798722698695, '{"type":"opened","format":2,"kind":"joined","name":"support","input":null,"session":"talked","owner":"ann","joined":{"hostId":"t1"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (8, 2, 1798722698696, '{"type":"ended","status":"done"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 11, 1798722698698, '{"type":"started","key":"turn-2/model","kind":"model","input":{"messages":[{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 12, 1798722698698, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: any news?"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 13, 1798722698700, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"reply":"Re: any news?","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]},"turn-2/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 14, 1798722698718, '{"type":"resumed"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 15, 1798722698724, '{"type":"started","key":"turn-3/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 16, 1798722698725, '{"key":"turn-3/news","type":"finished","value":{"messages":[{"runId":"t3","at":1798722698708,"message":{"role":"user","content":[{"type":"text","text":"and now?"}]}}],"calls":[]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (10, 1, 1798722698726, '{"type":"opened","format":2,"kind":"joined","name":"support","input":null,"session":"talked","owner":"ann","joined":{"hostId":"t1"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (10, 2, 1798722698730, '{"type":"ended","status":"done"}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 17, 1798722698732, '{"type":"started","key":"turn-3/model","kind":"model","input":{"messages":[{"role":"user","content":[{"type":"text","text":"and now?"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 18, 1798722698732, '{"key":"turn-3/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: and now?"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (6, 19, 1798722698734, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"reply":"Re: and now?","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]},"turn-2/model",{"role":"user","content":[{"type":"text","text":"and now?"}]},"turn-3/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 1, 1798722698746, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"refund","session":"told","usesOwnHistory":false,"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 2, 1798722698751, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 3, 1798722698751, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 4, 1798722698752, '{"type":"waiting","key":"turn-1/approval-1","wait":{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 5, 1798722698753, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"This call did not finish: it was waiting for a person, who has not approved it."}],"isError":true}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 6, 1798722698762, '{"type":"resumed"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 7, 1798722698768, '{"type":"started","key":"turn-1/waiting","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 8, 1798722698769, '{"key":"turn-1/waiting","type":"finished","value":[1]}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 9, 1798722698770, '{"type":"started","key":"turn-2/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 10, 1798722698771, '{"key":"turn-2/news","type":"finished","value":{"messages":[{"runId":"d2","at":1798722698755,"message":{"role":"user","content":[{"type":"text","text":"any news?"}]}}],"calls":[]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (13, 1, 1798722698772, '{"type":"opened","format":2,"kind":"joined","name":"support","input":null,"session":"told","joined":{"hostId":"d1"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (13, 2, 1798722698772, '{"type":"ended","status":"done"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 11, 1798722698777, '{"type":"started","key":"turn-2/model","kind":"model","input":{"messages":[{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 12, 1798722698777, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: any news?"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 13, 1798722698778, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"reply":"Re: any news?","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]},"turn-2/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 14, 1798722698786, '{"type":"answered","key":"turn-1/approval-1","decision":{"approved":true}}', '"turn-1/approval-1"');
INSERT INTO public.agentlite_entries VALUES (11, 15, 1798722698787, '{"type":"resumed"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 16, 1798722698789, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"refund","input":{"euros":39}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 17, 1798722698790, '{"key":"turn-1/tool-1","type":"finished","value":{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"paid 39"}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 18, 1798722698791, '{"type":"started","key":"turn-3/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 19, 1798722698792, '{"key":"turn-3/news","type":"finished","value":{"messages":[],"calls":["turn-1/tool-1"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 20, 1798722698792, '{"type":"started","key":"turn-3/model","kind":"model","input":{"messages":[{"role":"user","content":[{"type":"text","text":"[This is not from the user. Your call of refund (call_1) is no longer waiting. Its result:]\n"},{"type":"text","text":"paid 39"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 21, 1798722698793, '{"key":"turn-3/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: news paid 39"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (11, 22, 1798722698793, '{"type":"ended","status":"done","answer":"Re: news paid 39","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]},"turn-2/model",{"role":"user","content":[{"type":"text","text":"[This is not from the user. Your call of refund (call_1) is no longer waiting. Its result:]\n"},{"type":"text","text":"paid 39"}]},"turn-3/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 1, 1798722698795, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"refund","usesOwnHistory":false,"cwd":"/","metadata":{"golden":"fork"},"forkedFrom":{"runId":"d1","at":"turn-1/tool-1"},"asksFirst":true}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 2, 1798722698796, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 3, 1798722698796, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 4, 1798722698797, '{"type":"waiting","key":"turn-1/approval-1","wait":{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 5, 1798722698797, '{"type":"started","key":"turn-1/waiting","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 6, 1798722698798, '{"key":"turn-1/waiting","type":"finished","value":[1]}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 7, 1798722698798, '{"type":"started","key":"turn-2/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 8, 1798722698798, '{"key":"turn-2/news","type":"finished","value":{"messages":[{"runId":"d2","at":1798722698755,"message":{"role":"user","content":[{"type":"text","text":"any news?"}]}}],"calls":[]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 9, 1798722698799, '{"type":"started","key":"turn-2/model","kind":"model","input":{"messages":[{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 10, 1798722698799, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: any news?"}],"finish":"stop"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (14, 11, 1798722698800, '{"type":"ended","status":"paused","waits":[]}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 1, 1798722698802, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"transfer_to_billing","session":"handed","usesOwnHistory":false,"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 2, 1798722698803, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"transfer_to_billing"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 3, 1798722698804, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"transfer_to_billing","arguments":"{}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 4, 1798722698804, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"transfer_to_billing","input":{}}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 5, 1798722698805, '{"key":"turn-1/tool-1","type":"finished","value":{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"You are now the billing agent. Carry on with the user''s request."}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 6, 1798722698806, '{"type":"started","key":"turn-2/model","kind":"model","input":{"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 7, 1798722698808, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: You are now the billing agent. Carry on with the user''s request."}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (15, 8, 1798722698809, '{"type":"ended","status":"done","answer":"Re: You are now the billing agent. Carry on with the user''s request.","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"transfer_to_billing"}]},"turn-1/model","turn-1/tool-1","turn-2/model"],"agent":"billing"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 1, 1798722698812, '{"type":"opened","format":2,"kind":"agent","name":"hooked","input":"refund","session":"edited","usesOwnHistory":false,"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 2, 1798722698813, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 3, 1798722698814, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 4, 1798722698815, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"refund","input":{"euros":39},"hooked":true}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 5, 1798722698816, '{"type":"waiting","key":"turn-1/tool-1/approval-1","wait":{"id":"turn-1/tool-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 6, 1798722698817, '{"key":"turn-1/tool-1","type":"suspended"}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 7, 1798722698818, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/tool-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"This call did not finish: it was waiting for a person, who has not approved it."}],"isError":true}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 8, 1798722698823, '{"type":"answered","key":"turn-1/tool-1/approval-1","decision":{"approved":true,"arguments":{"euros":12}}}', '"turn-1/tool-1/approval-1"');
INSERT INTO public.agentlite_entries VALUES (16, 9, 1798722698824, '{"type":"resumed"}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 10, 1798722698825, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"refund","input":{"euros":39},"hooked":true}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 11, 1798722698826, '{"type":"started","key":"turn-1/tool-1/tool-1","kind":"tool","name":"refund","input":{"euros":12}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 12, 1798722698827, '{"key":"turn-1/tool-1/tool-1","type":"finished","value":{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"A person changed this call''s arguments to {\"euros\":12} before approving it.\n"},{"type":"text","text":"paid 12"}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 13, 1798722698828, '{"key":"turn-1/tool-1","type":"finished","value":{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"A person changed this call''s arguments to {\"euros\":12} before approving it.\n"},{"type":"text","text":"paid 12"}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 14, 1798722698829, '{"type":"started","key":"turn-2/model","kind":"model","input":{}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 15, 1798722698830, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: A person changed this call''s arguments to {\"euros\":12} before approving it.\npaid 12"}],"finish":"stop"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (16, 16, 1798722698831, '{"type":"ended","status":"done","answer":"Re: A person changed this call''s arguments to {\"euros\":12} before approving it.\npaid 12","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model","turn-1/tool-1","turn-2/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 1, 1798722698835, '{"type":"opened","format":2,"kind":"agent","name":"hooked","input":"refund","session":"edited","usesOwnHistory":false,"history":{"runId":"e1","seq":16},"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 2, 1798722698840, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}}],"settings":null,"toolMode":"native","earlier":"4 messages, 7ee0sb2nn","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 3, 1798722698840, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_5","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 4, 1798722698841, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"refund","input":{"euros":39},"hooked":true}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 5, 1798722698842, '{"type":"waiting","key":"turn-1/tool-1/approval-1","wait":{"id":"turn-1/tool-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 6, 1798722698842, '{"key":"turn-1/tool-1","type":"suspended"}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 7, 1798722698845, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/tool-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_5","content":[{"type":"text","text":"This call did not finish: it was waiting for a person, who has not approved it."}],"isError":true}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (17, 8, 1798722698847, '{"type":"answered","key":"turn-1/tool-1/approval-1","decision":{"approved":true,"arguments":{"euros":12}}}', '"turn-1/tool-1/approval-1"');
INSERT INTO public.agentlite_entries VALUES (19, 1, 1798722701335, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"refund","session":"worked","usesOwnHistory":false,"cwd":"/","options":{"submitted":"support"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (19, 2, 1798722701338, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (19, 3, 1798722701347, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (19, 4, 1798722701348, '{"type":"waiting","key":"turn-1/approval-1","wait":{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (19, 5, 1798722701351, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_1","content":[{"type":"text","text":"This call did not finish: it was waiting for a person, who has not approved it."}],"isError":true}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (20, 1, 1798722701498, '{"type":"opened","format":2,"name":"survey","input":{},"options":{"address":"127.0.0.1:7544","namespace":"default"},"kind":"queued"}', NULL);
INSERT INTO public.agentlite_entries VALUES (20, 2, 1798722701504, '{"type":"answered","key":"signal:notes:xe0iq03aj","channel":"notes","value":"early"}', '"signal:notes:xe0iq03aj"');
INSERT INTO public.agentlite_entries VALUES (21, 1, 1798722701534, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"hello","session":"bob/support/c1","usesOwnHistory":false,"owner":"bob","budget":{"maxModelCalls":200,"maxTokens":2000000},"cwd":"/","options":{"served":"support"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (21, 2, 1798722701536, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"hello"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (21, 3, 1798722701541, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: hello"}],"finish":"stop"},"spend":{"inputTokens":65,"outputTokens":7,"cachedTokens":0,"totalTokens":72,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (21, 4, 1798722701543, '{"type":"ended","status":"done","answer":"Re: hello","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"hello"}]},"turn-1/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (22, 1, 1798722701564, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"hello","session":"bob/support/c1","usesOwnHistory":false,"owner":"bob","budget":{"maxModelCalls":200,"maxTokens":2000000},"cwd":"/","options":{"served":"support"},"metadata":{"change":"regenerate"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (22, 2, 1798722701566, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"hello"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (22, 3, 1798722701567, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: hello"}],"finish":"stop"},"spend":{"inputTokens":65,"outputTokens":7,"cachedTokens":0,"totalTokens":72,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (22, 4, 1798722701568, '{"type":"ended","status":"done","answer":"Re: hello","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"hello"}]},"turn-1/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 1, 1798722701577, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"refund","session":"bob/support/c1","usesOwnHistory":false,"history":{"runId":"msg_d0b9f6247d5a946c857b60ac_m1","seq":4},"owner":"bob","budget":{"maxModelCalls":200,"maxTokens":2000000},"cwd":"/","options":{"served":"support"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 2, 1798722701580, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","earlier":"2 messages, bh4io3i80","messages":[{"role":"user","content":[{"type":"text","text":"refund"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 3, 1798722701581, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_3","name":"refund","arguments":"{\"euros\":39}"}],"finish":"tool_calls"},"spend":{"inputTokens":78,"outputTokens":11,"cachedTokens":0,"totalTokens":89,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 4, 1798722701582, '{"type":"waiting","key":"turn-1/approval-1","wait":{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 5, 1798722701585, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_3","content":[{"type":"text","text":"This call did not finish: it was waiting for a person, who has not approved it."}],"isError":true}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 6, 1798722701603, '{"type":"resumed"}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 7, 1798722701607, '{"type":"started","key":"turn-1/waiting","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 8, 1798722701607, '{"key":"turn-1/waiting","type":"finished","value":[1]}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 9, 1798722701609, '{"type":"started","key":"turn-2/news","kind":"step"}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 10, 1798722701610, '{"key":"turn-2/news","type":"finished","value":{"messages":[{"runId":"msg_c8e389a8b292ec3da14d7dbb_m3","at":1798722701594,"message":{"role":"user","content":[{"type":"text","text":"any news?"}]}}],"calls":[]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (25, 1, 1798722701615, '{"type":"opened","format":2,"kind":"joined","name":"support","input":null,"session":"bob/support/c1","owner":"bob","joined":{"hostId":"msg_e6fc2a7b2961e98df7534e97_m2"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (25, 2, 1798722701615, '{"type":"ended","status":"done"}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 11, 1798722701617, '{"type":"started","key":"turn-2/model","kind":"model","input":{"messages":[{"role":"tool","toolCallId":"call_3","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 12, 1798722701618, '{"key":"turn-2/model","type":"finished","value":{"role":"assistant","content":[{"type":"text","text":"Re: any news?"}],"finish":"stop"},"spend":{"inputTokens":143,"outputTokens":8,"cachedTokens":0,"totalTokens":151,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (23, 13, 1798722701619, '{"type":"ended","status":"paused","waits":[{"id":"turn-1/approval-1","kind":"approval","name":"refund","arguments":{"euros":39}}],"reply":"Re: any news?","transcript":{"continues":true,"items":[{"role":"user","content":[{"type":"text","text":"refund"}]},"turn-1/model",{"role":"tool","toolCallId":"call_3","content":[{"type":"text","text":"NOT DONE YET. This call is waiting, for a person or for its time. If you are asked about it, say that it is still pending. Do not repeat it. You will be told when it ends."}],"isError":false},{"role":"user","content":[{"type":"text","text":"any news?"}]},"turn-2/model"]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (26, 1, 1798722701658, '{"type":"opened","format":2,"kind":"graph","name":"survey","input":{},"session":"bob/survey/c1","shape":{"entry":"ask","nodes":["ask"],"links":[{"from":"ask","to":"__end__"}]},"owner":"bob","budget":{"maxModelCalls":200,"maxTokens":2000000},"cwd":"/","options":{"served":"survey"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (26, 2, 1798722701659, '{"type":"started","key":"ask:1","kind":"node","name":"ask"}', NULL);
INSERT INTO public.agentlite_entries VALUES (26, 3, 1798722701662, '{"type":"waiting","key":"ask:1/colour","wait":{"id":"ask:1/colour","kind":"question","question":"Which colour?"}}', NULL);
INSERT INTO public.agentlite_entries VALUES (26, 4, 1798722701662, '{"key":"ask:1","type":"suspended"}', NULL);
INSERT INTO public.agentlite_entries VALUES (26, 5, 1798722701663, '{"type":"ended","status":"paused","waits":[{"id":"ask:1/colour","kind":"question","question":"Which colour?"}]}', NULL);
INSERT INTO public.agentlite_entries VALUES (27, 1, 1798722701667, '{"type":"opened","format":2,"kind":"agent","name":"support","input":"work","session":"queued","usesOwnHistory":false,"cwd":"/"}', NULL);
INSERT INTO public.agentlite_entries VALUES (27, 2, 1798722701668, '{"type":"started","key":"turn-1/model","kind":"model","input":{"model":"echo","systemPrompt":null,"tools":[{"name":"work","description":"Work.","parameters":{"type":"object","properties":{}}},{"name":"refund","description":"Refund.","parameters":{"type":"object","properties":{"euros":{"type":"number"}}}},{"name":"transfer_to_billing","description":"Pass the conversation to the billing agent.","parameters":{"type":"object","properties":{}}}],"settings":null,"toolMode":"native","messages":[{"role":"user","content":[{"type":"text","text":"work"}]}]}}', NULL);
INSERT INTO public.agentlite_entries VALUES (27, 3, 1798722701669, '{"key":"turn-1/model","type":"finished","value":{"role":"assistant","content":[],"toolCalls":[{"id":"call_1","name":"work","arguments":"{}"}],"finish":"tool_calls"},"spend":{"inputTokens":0,"outputTokens":0,"cachedTokens":0,"totalTokens":0,"modelCalls":1}}', NULL);
INSERT INTO public.agentlite_entries VALUES (27, 4, 1798722701669, '{"type":"started","key":"turn-1/tool-1","kind":"tool","name":"work","input":{}}', NULL);
INSERT INTO public.agentlite_entries VALUES (28, 1, 1798722701968, '{"type":"opened","format":2,"kind":"queued","name":"support","input":"second","session":"queued","whenBusy":"queue"}', NULL);
INSERT INTO public.agentlite_entries VALUES (28, 2, 1798722702267, '{"type":"answered","key":"signal:notes:szzf5ujgk","channel":"notes","value":"early"}', '"signal:notes:szzf5ujgk"');
INSERT INTO public.agentlite_entries VALUES (29, 1, 1798722702270, '{"type":"opened","format":2,"name":"message","input":{"role":"assistant","content":[{"type":"text","text":"One moment."}],"finish":"stop"},"session":"queued","whenBusy":"append","kind":"queued"}', NULL);
INSERT INTO public.agentlite_format VALUES (2);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (8, 't2', 'joined', 'support', 'talked', NULL, 'done', 1, NULL, 1798722698695, 1798722698696, 2, 'ann', NULL, NULL, 20, NULL, NULL);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (3, 'j2', 'joined', 'support', 'joined', NULL, 'done', 1, NULL, 1798722698584, 1798722698584, 2, NULL, NULL, NULL, 7, NULL, NULL);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (1, 'j1', 'agent', 'support', 'joined', NULL, 'done', 1, NULL, 1798722697980, 1798722698590, 10, NULL, NULL, NULL, 10, NULL, 'work');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (5, 'run_mybl1wuyjiw3dz9xi', 'appended', 'message', 'joined', 'j1', 'done', 1, NULL, 1798722698657, 1798722698659, 2, NULL, 10, NULL, 11, NULL, '{"role":"assistant","content":[{"type":"text","text":"Sam here."}],"finish":"stop"}');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (10, 't3', 'joined', 'support', 'talked', NULL, 'done', 1, NULL, 1798722698726, 1798722698730, 2, 'ann', NULL, NULL, 26, NULL, NULL);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (6, 't1', 'agent', 'support', 'talked', NULL, 'paused', 3, NULL, 1798722698664, 1798722698734, 19, 'ann', NULL, NULL, 29, NULL, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (11, 'd1', 'agent', 'support', 'told', NULL, 'done', 3, NULL, 1798722698742, 1798722698793, 22, NULL, NULL, NULL, 48, NULL, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (13, 'd2', 'joined', 'support', 'told', NULL, 'done', 1, NULL, 1798722698772, 1798722698772, 2, NULL, NULL, NULL, 38, NULL, NULL);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (14, 'run_mybl1wyzy4tvxapaj', 'agent', 'support', NULL, NULL, 'paused', 1, NULL, 1798722698795, 1798722698800, 11, NULL, NULL, NULL, 58, NULL, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (16, 'e1', 'agent', 'hooked', 'edited', NULL, 'done', 2, NULL, 1798722698812, 1798722698831, 16, NULL, NULL, NULL, 78, NULL, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (15, 'h1', 'agent', 'support', 'handed', NULL, 'done', 1, NULL, 1798722698802, 1798722698809, 8, NULL, NULL, NULL, 65, NULL, 'transfer_to_billing');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (17, 'e2', 'agent', 'hooked', 'edited', 'e1', 'paused', 1, NULL, 1798722698835, 1798722698845, 8, NULL, 16, NULL, 84, 0, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (28, 'queued:q2', 'queued', 'support', 'queued', NULL, 'paused', 1, '{"machine":"goldenpid:[4026531836]","pid":5812,"started":"54483","realm":"8b6bcdf3-ed39-4ec3-9bef-dce2c015e192","claim":31}', 1798722701968, 1798722701968, 2, NULL, NULL, NULL, 0, 0, 'second');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (29, 'queued:run_mybl1znhzwj13ils9', 'queued', 'message', 'queued', NULL, 'paused', 1, NULL, 1798722702270, 1798722702270, 1, NULL, NULL, NULL, 0, NULL, '{"role":"assistant","content":[{"type":"text","text":"One moment."}],"finish":"stop"}');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (19, 'w1', 'agent', 'support', 'worked', NULL, 'paused', 1, NULL, 1798722701335, 1798722701351, 5, NULL, NULL, NULL, 88, NULL, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (20, 'queued:w2', 'queued', 'survey', NULL, NULL, 'paused', 1, NULL, 1798722701498, 1798722701498, 2, NULL, NULL, NULL, 0, 0, '{}');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (25, 'msg_c8e389a8b292ec3da14d7dbb_m3', 'joined', 'support', 'bob/support/c1', NULL, 'done', 1, NULL, 1798722701615, 1798722701615, 2, 'bob', NULL, NULL, 103, NULL, NULL);
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (21, 'msg_a78999a44a394911bf3ce0e8_m1', 'agent', 'support', 'bob/support/c1', NULL, 'done', 1, NULL, 1798722701534, 1798722701543, 4, 'bob', NULL, NULL, 91, NULL, 'hello');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (22, 'msg_d0b9f6247d5a946c857b60ac_m1', 'agent', 'support', 'bob/support/c1', NULL, 'done', 1, NULL, 1798722701564, 1798722701568, 4, 'bob', NULL, NULL, 94, NULL, 'hello');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (23, 'msg_e6fc2a7b2961e98df7534e97_m2', 'agent', 'support', 'bob/support/c1', 'msg_d0b9f6247d5a946c857b60ac_m1', 'paused', 2, NULL, 1798722701577, 1798722701619, 13, 'bob', 4, NULL, 106, NULL, 'refund');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (26, 'msg_eca89850e4d03145ab3e0ae7_m1', 'graph', 'survey', 'bob/survey/c1', NULL, 'paused', 1, NULL, 1798722701658, 1798722701663, 5, 'bob', NULL, NULL, 110, NULL, '{}');
INSERT INTO public.agentlite_runs OVERRIDING SYSTEM VALUE VALUES (27, 'q1', 'agent', 'support', 'queued', NULL, 'running', 1, '{"machine":"goldenpid:[4026531836]","pid":5812,"started":"54483","realm":"8b6bcdf3-ed39-4ec3-9bef-dce2c015e192","claim":30}', 1798722701667, 1798722701667, 4, NULL, NULL, NULL, 113, NULL, 'work');
INSERT INTO public.agentlite_sessions VALUES ('joined', 'run_mybl1wuyjiw3dz9xi', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('forked', 'run_mybl1wuyjiw3dz9xi', 2, 5);
INSERT INTO public.agentlite_sessions VALUES ('talked', 't1', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('told', 'd1', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('handed', 'h1', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('edited', 'e2', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('worked', 'w1', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('bob/support/c1', 'msg_e6fc2a7b2961e98df7534e97_m2', NULL, NULL);
INSERT INTO public.agentlite_sessions VALUES ('queued', 'q1', NULL, NULL);
INSERT INTO public.agentlite_spend VALUES (1, '2026-12-31', 2, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (6, '2026-12-31', 3, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (11, '2026-12-31', 3, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (15, '2026-12-31', 2, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (16, '2026-12-31', 2, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (17, '2026-12-31', 1, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (19, '2026-12-31', 1, 0, 0, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (21, '2026-12-31', 1, 65, 7, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (22, '2026-12-31', 1, 65, 7, 0, 0, NULL);
INSERT INTO public.agentlite_spend VALUES (23, '2026-12-31', 2, 221, 19, 0, 0, NULL);
SELECT pg_catalog.setval('public.agentlite_runs_number_seq', 29, true);
ALTER TABLE ONLY public.agentlite_blobs
    ADD CONSTRAINT agentlite_blobs_pkey PRIMARY KEY (run, hash);
ALTER TABLE ONLY public.agentlite_entries
    ADD CONSTRAINT agentlite_entries_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY public.agentlite_runs
    ADD CONSTRAINT agentlite_runs_id_key UNIQUE (id);
ALTER TABLE ONLY public.agentlite_runs
    ADD CONSTRAINT agentlite_runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.agentlite_sessions
    ADD CONSTRAINT agentlite_sessions_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.agentlite_spend
    ADD CONSTRAINT agentlite_spend_pkey PRIMARY KEY (run, day);
CREATE INDEX agentlite_blobs_hash_idx ON public.agentlite_blobs USING btree (hash);
CREATE UNIQUE INDEX agentlite_entries_run_md5_idx ON public.agentlite_entries USING btree (run, md5(answers)) WHERE (answers IS NOT NULL);
CREATE INDEX agentlite_runs_base_idx ON public.agentlite_runs USING btree (base) WHERE (base IS NOT NULL);
CREATE INDEX agentlite_runs_data_owner_number_idx ON public.agentlite_runs USING btree (data_owner, number) WHERE (data_owner IS NOT NULL);
CREATE INDEX agentlite_runs_number_idx ON public.agentlite_runs USING btree (number) WHERE (kind = 'queued'::text);
CREATE INDEX agentlite_runs_session_idx ON public.agentlite_runs USING btree (session) WHERE (session IS NOT NULL);
CREATE INDEX agentlite_runs_session_status_idx ON public.agentlite_runs USING btree (session, status) WHERE (session IS NOT NULL);
CREATE INDEX agentlite_runs_status_number_idx ON public.agentlite_runs USING btree (status, number);
CREATE INDEX agentlite_runs_wake_at_idx ON public.agentlite_runs USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX agentlite_sessions_run_idx ON public.agentlite_sessions USING btree (run);
ALTER TABLE ONLY public.agentlite_blobs
    ADD CONSTRAINT agentlite_blobs_run_fkey FOREIGN KEY (run) REFERENCES public.agentlite_runs(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.agentlite_entries
    ADD CONSTRAINT agentlite_entries_run_fkey FOREIGN KEY (run) REFERENCES public.agentlite_runs(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.agentlite_runs
    ADD CONSTRAINT agentlite_runs_base_fkey FOREIGN KEY (base) REFERENCES public.agentlite_runs(id);
ALTER TABLE ONLY public.agentlite_sessions
    ADD CONSTRAINT agentlite_sessions_run_fkey FOREIGN KEY (run) REFERENCES public.agentlite_runs(id);
ALTER TABLE ONLY public.agentlite_spend
    ADD CONSTRAINT agentlite_spend_run_fkey FOREIGN KEY (run) REFERENCES public.agentlite_runs(number) ON DELETE CASCADE;
