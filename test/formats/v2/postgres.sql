SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.duplex_commands (
    id text NOT NULL,
    session_id text NOT NULL,
    command text,
    outcome text,
    sent_at_ms double precision NOT NULL
);
CREATE TABLE public.duplex_events (
    session_id text NOT NULL COLLATE pg_catalog."C",
    sequence integer NOT NULL,
    type text NOT NULL,
    record text NOT NULL,
    pcm bytea,
    checksum integer,
    object text,
    object_from integer
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY public.duplex_events ALTER COLUMN record SET STATISTICS 0;
ALTER TABLE ONLY public.duplex_events ALTER COLUMN pcm SET STATISTICS 0;
ALTER TABLE ONLY public.duplex_events ALTER COLUMN pcm SET STORAGE EXTERNAL;
CREATE TABLE public.duplex_hooks (
    name text NOT NULL,
    ended_since_ms double precision NOT NULL,
    started_since_ms double precision NOT NULL
);
CREATE TABLE public.duplex_index (
    session_id text NOT NULL COLLATE pg_catalog."C",
    started_at_ms double precision NOT NULL,
    ticket double precision,
    noted text,
    terms text,
    summary text,
    words text,
    keys integer[]
);
ALTER TABLE ONLY public.duplex_index ALTER COLUMN terms SET STATISTICS 0;
ALTER TABLE ONLY public.duplex_index ALTER COLUMN summary SET STATISTICS 0;
ALTER TABLE ONLY public.duplex_index ALTER COLUMN words SET STATISTICS 0;
ALTER TABLE ONLY public.duplex_index ALTER COLUMN keys SET STATISTICS 0;
ALTER TABLE ONLY public.duplex_index ALTER COLUMN keys SET STORAGE EXTERNAL;
CREATE TABLE public.duplex_migrations (
    version integer NOT NULL
);
CREATE TABLE public.duplex_moves (
    session_id text NOT NULL COLLATE pg_catalog."C",
    through integer NOT NULL,
    mover text,
    held_until_ms double precision NOT NULL
);
CREATE TABLE public.duplex_notes (
    session_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    version integer NOT NULL,
    note text NOT NULL
);
ALTER TABLE ONLY public.duplex_notes ALTER COLUMN note SET STATISTICS 0;
CREATE TABLE public.duplex_packs (
    session_id text NOT NULL COLLATE pg_catalog."C",
    last_sequence integer NOT NULL,
    first_sequence integer NOT NULL,
    bytes integer NOT NULL,
    records text NOT NULL,
    pcm bytea,
    object text,
    object_from integer,
    object_to integer
);
CREATE TABLE public.duplex_sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    epoch integer NOT NULL,
    writer text,
    writer_seen_at_ms double precision NOT NULL,
    last_sequence integer NOT NULL,
    provider text,
    audio_retention text,
    started_at_ms double precision NOT NULL,
    duration_ms double precision,
    end_reason text,
    ticket double precision DEFAULT 1
);
CREATE TABLE public.duplex_unused_objects (
    object text NOT NULL,
    session_id text NOT NULL,
    due_at_ms double precision NOT NULL
);
INSERT INTO public.duplex_events VALUES
	('full', 1, 'session.started', '{"id":"full:1","sessionId":"full","sequence":1,"recordedAtMs":1798906696100,"sessionTimeMs":8,"type":"session.started","formatVersion":2,"provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"tools":[{"name":"answers","description":"answers","parameters":{"type":"object","properties":{}}},{"name":"fails","description":"fails","parameters":{"type":"object","properties":{}}},{"name":"asks","description":"asks","parameters":{"type":"object","properties":{}}},{"name":"waits","description":"waits","parameters":{"type":"object","properties":{}}},{"name":"task","description":"task","parameters":{"type":"object","properties":{}}},{"name":"task_fails","description":"task_fails","parameters":{"type":"object","properties":{}}},{"name":"task_waits","description":"task_waits","parameters":{"type":"object","properties":{}}}],"instructions":"Be brief.","metadata":{"from":"test"},"audioRetention":"full"}', NULL, NULL, NULL, NULL),
	('full', 2, 'provider.ready', '{"id":"full:2","sessionId":"full","sequence":2,"recordedAtMs":1798906696107,"sessionTimeMs":15,"type":"provider.ready","model":"fake","provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"connection":1}', NULL, NULL, NULL, NULL),
	('full', 4, 'speech.started', '{"id":"full:4","sessionId":"full","sequence":4,"recordedAtMs":1798906696117,"sessionTimeMs":24,"type":"speech.started","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('full', 5, 'speech.stopped', '{"id":"full:5","sessionId":"full","sequence":5,"recordedAtMs":1798906696117,"sessionTimeMs":25,"type":"speech.stopped","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('full', 6, 'transcript', '{"id":"full:6","sessionId":"full","sequence":6,"recordedAtMs":1798906696118,"sessionTimeMs":25,"type":"transcript","role":"user","text":"Blåbær?\nTwo, please.","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('full', 7, 'response.state', '{"id":"full:7","sessionId":"full","sequence":7,"recordedAtMs":1798906696118,"sessionTimeMs":25,"type":"response.state","state":"active"}', NULL, NULL, NULL, NULL),
	('full', 8, 'transcript.delta', '{"id":"full:8","sessionId":"full","sequence":8,"recordedAtMs":1798906696118,"sessionTimeMs":26,"type":"transcript.delta","role":"assistant","delta":"Two of those","streamId":"a1"}', NULL, NULL, NULL, NULL),
	('full', 10, 'playout.progress', '{"id":"full:10","sessionId":"full","sequence":10,"recordedAtMs":1798906696173,"sessionTimeMs":80,"type":"playout.progress","streamId":"a1","playedThroughSample":120,"playing":false}', NULL, NULL, NULL, NULL),
	('full', 11, 'playout.range', '{"id":"full:11","sessionId":"full","sequence":11,"recordedAtMs":1798906696174,"sessionTimeMs":81,"type":"playout.range","streamId":"a1","startSample":120,"endSample":240,"status":"played"}', NULL, NULL, NULL, NULL),
	('full', 12, 'audio.interrupted', '{"id":"full:12","sessionId":"full","sequence":12,"recordedAtMs":1798906696175,"sessionTimeMs":82,"type":"audio.interrupted","streamId":"a1","heardThroughSample":240}', NULL, NULL, NULL, NULL),
	('full', 13, 'response.state', '{"id":"full:13","sessionId":"full","sequence":13,"recordedAtMs":1798906696176,"sessionTimeMs":83,"type":"response.state","state":"idle"}', NULL, NULL, NULL, NULL),
	('full', 14, 'usage', '{"id":"full:14","sessionId":"full","sequence":14,"recordedAtMs":1798906696176,"sessionTimeMs":84,"type":"usage","source":"response","model":"fake","usage":{"inputTokens":9,"outputTokens":4,"totalTokens":13}}', NULL, NULL, NULL, NULL),
	('full', 16, 'audio.input', '{"id":"full:16","sessionId":"full","sequence":16,"recordedAtMs":1798906696303,"sessionTimeMs":205,"type":"audio.input","chunk":{"streamId":"microphone","sequence":2,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":640,"byteLength":9600,"audible":true,"law":"mulaw","lost":"not_stored"}}', NULL, NULL, NULL, NULL),
	('full', 18, 'provider.closed', '{"id":"full:18","sessionId":"full","sequence":18,"recordedAtMs":1798906696389,"sessionTimeMs":296,"type":"provider.closed","reason":"session_suspended","finalized":true}', NULL, NULL, NULL, NULL),
	('full', 9, 'audio.output', '{"id":"full:9","sessionId":"full","sequence":9,"recordedAtMs":1798906696171,"sessionTimeMs":78,"type":"audio.output","chunk":{"streamId":"a1","sequence":0,"encoding":"pcm_s16le","sampleRate":24000,"channels":1,"startSample":0,"byteLength":960,"audible":true}}', NULL, 180560092, 'full.agent.9.b328cb2b21da.wav', 44),
	('full', 15, 'audio.input', '{"id":"full:15","sessionId":"full","sequence":15,"recordedAtMs":1798906696249,"sessionTimeMs":156,"type":"audio.input","chunk":{"streamId":"microphone","sequence":1,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":160,"byteLength":960,"audible":true,"law":"mulaw"},"spanMs":42}', NULL, 95667927, 'full.caller.15.0ef6a19f9caf.wav', 44),
	('full', 17, 'audio.output', '{"id":"full:17","sessionId":"full","sequence":17,"recordedAtMs":1798906696329,"sessionTimeMs":236,"type":"audio.output","chunk":{"streamId":"a2","sequence":0,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":0,"byteLength":640,"audible":true,"law":"alaw"}}', NULL, 166368991, 'full.agent.17.6d7f959c72a6.wav', 44),
	('full', 19, 'session.suspended', '{"id":"full:19","sessionId":"full","sequence":19,"recordedAtMs":1798906696392,"sessionTimeMs":299,"type":"session.suspended","reason":"draining"}', NULL, NULL, NULL, NULL),
	('full', 20, 'session.resumed', '{"id":"full:20","sessionId":"full","sequence":20,"recordedAtMs":1798906696459,"sessionTimeMs":366,"type":"session.resumed","epoch":2}', NULL, NULL, NULL, NULL),
	('full', 21, 'provider.ready', '{"id":"full:21","sessionId":"full","sequence":21,"recordedAtMs":1798906696470,"sessionTimeMs":377,"type":"provider.ready","model":"fake","provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"connection":2}', NULL, NULL, NULL, NULL),
	('full', 22, 'message.input', '{"id":"full:22","sessionId":"full","sequence":22,"recordedAtMs":1798906696472,"sessionTimeMs":379,"type":"message.input","parts":[{"type":"text","text":"And the weather?"}],"text":"And the weather?"}', NULL, NULL, NULL, NULL),
	('full', 23, 'assistant.turn.requested', '{"id":"full:23","sessionId":"full","sequence":23,"recordedAtMs":1798906696473,"sessionTimeMs":380,"type":"assistant.turn.requested"}', NULL, NULL, NULL, NULL),
	('full', 24, 'context.appended', '{"id":"full:24","sessionId":"full","sequence":24,"recordedAtMs":1798906696475,"sessionTimeMs":382,"type":"context.appended","contextId":"context-1","kind":"background","text":"A regular."}', NULL, NULL, NULL, NULL),
	('full', 25, 'tool.requested', '{"id":"full:25","sessionId":"full","sequence":25,"recordedAtMs":1798906696477,"sessionTimeMs":384,"correlationId":"answers","type":"tool.requested","call":{"callId":"answers","name":"answers","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 26, 'tool.started', '{"id":"full:26","sessionId":"full","sequence":26,"recordedAtMs":1798906696482,"sessionTimeMs":389,"correlationId":"answers","causationId":"full:25","type":"tool.started","callId":"answers","name":"answers"}', NULL, NULL, NULL, NULL),
	('full', 27, 'context.appended', '{"id":"full:27","sessionId":"full","sequence":27,"recordedAtMs":1798906696483,"sessionTimeMs":390,"correlationId":"answers","causationId":"full:26","type":"context.appended","contextId":"context-2","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"answers\",\"name\":\"answers\",\"status\":\"running\",\"sourceSequence\":26,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 28, 'tool.progress', '{"id":"full:28","sessionId":"full","sequence":28,"recordedAtMs":1798906696485,"sessionTimeMs":392,"correlationId":"answers","causationId":"full:26","type":"tool.progress","callId":"answers","update":{"step":1}}', NULL, NULL, NULL, NULL),
	('full', 29, 'tool.completed', '{"id":"full:29","sessionId":"full","sequence":29,"recordedAtMs":1798906696487,"sessionTimeMs":394,"correlationId":"answers","causationId":"full:26","type":"tool.completed","callId":"answers","outcome":{"type":"completed","result":{"sky":"clear, \"+4 °C\" 🌤"}}}', NULL, NULL, NULL, NULL),
	('full', 30, 'context.appended', '{"id":"full:30","sessionId":"full","sequence":30,"recordedAtMs":1798906696489,"sessionTimeMs":396,"correlationId":"answers","causationId":"full:29","type":"context.appended","contextId":"context-3","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"answers\",\"name\":\"answers\",\"status\":\"completed\",\"sourceSequence\":29,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 31, 'tool.delivered', '{"id":"full:31","sessionId":"full","sequence":31,"recordedAtMs":1798906696490,"sessionTimeMs":397,"correlationId":"answers","causationId":"full:29","type":"tool.delivered","callId":"answers"}', NULL, NULL, NULL, NULL),
	('full', 32, 'tool.requested', '{"id":"full:32","sessionId":"full","sequence":32,"recordedAtMs":1798906696529,"sessionTimeMs":436,"correlationId":"fails","type":"tool.requested","call":{"callId":"fails","name":"fails","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 33, 'tool.started', '{"id":"full:33","sessionId":"full","sequence":33,"recordedAtMs":1798906696533,"sessionTimeMs":440,"correlationId":"fails","causationId":"full:32","type":"tool.started","callId":"fails","name":"fails"}', NULL, NULL, NULL, NULL),
	('full', 34, 'context.appended', '{"id":"full:34","sessionId":"full","sequence":34,"recordedAtMs":1798906696536,"sessionTimeMs":443,"correlationId":"fails","causationId":"full:33","type":"context.appended","contextId":"context-4","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"fails\",\"name\":\"fails\",\"status\":\"running\",\"sourceSequence\":33,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 35, 'tool.failed', '{"id":"full:35","sessionId":"full","sequence":35,"recordedAtMs":1798906696544,"sessionTimeMs":451,"correlationId":"fails","causationId":"full:33","type":"tool.failed","callId":"fails","code":"failed","error":"No such order","detail":"Error: No such order\n    at <anonymous> (test/formats/calls.ts:19:29)\n    at ModuleJob.run (node:internal/modules/esm/module_job:343:25)\n    at async onImport.tracePromise.__proto__ (node:internal/modules/esm/loader:681:26)\n    at async asyncRunEntryPointWithESMLoader (node:internal/modules/run_main:117:5)\n    at execute_tool fails (packages/harness/src/internal/telemetry/Telemetry.ts:197:35)\n    at Session.resume"}', NULL, NULL, NULL, NULL),
	('full', 36, 'context.appended', '{"id":"full:36","sessionId":"full","sequence":36,"recordedAtMs":1798906696546,"sessionTimeMs":453,"correlationId":"fails","causationId":"full:35","type":"context.appended","contextId":"context-5","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"fails\",\"name\":\"fails\",\"status\":\"failed\",\"sourceSequence\":35,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 37, 'tool.delivered', '{"id":"full:37","sessionId":"full","sequence":37,"recordedAtMs":1798906696546,"sessionTimeMs":453,"correlationId":"fails","causationId":"full:35","type":"tool.delivered","callId":"fails"}', NULL, NULL, NULL, NULL),
	('full', 38, 'tool.requested', '{"id":"full:38","sessionId":"full","sequence":38,"recordedAtMs":1798906696583,"sessionTimeMs":490,"correlationId":"asks","type":"tool.requested","call":{"callId":"asks","name":"asks","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 39, 'tool.approval_requested', '{"id":"full:39","sessionId":"full","sequence":39,"recordedAtMs":1798906696584,"sessionTimeMs":491,"correlationId":"asks","causationId":"full:38","type":"tool.approval_requested","callId":"asks"}', NULL, NULL, NULL, NULL),
	('full', 40, 'context.appended', '{"id":"full:40","sessionId":"full","sequence":40,"recordedAtMs":1798906696584,"sessionTimeMs":491,"correlationId":"asks","causationId":"full:39","type":"context.appended","contextId":"context-6","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"asks\",\"name\":\"asks\",\"status\":\"awaiting_approval\",\"sourceSequence\":39,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 41, 'tool.requested', '{"id":"full:41","sessionId":"full","sequence":41,"recordedAtMs":1798906696634,"sessionTimeMs":541,"correlationId":"waits","type":"tool.requested","call":{"callId":"waits","name":"waits","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 42, 'tool.started', '{"id":"full:42","sessionId":"full","sequence":42,"recordedAtMs":1798906696636,"sessionTimeMs":543,"correlationId":"waits","causationId":"full:41","type":"tool.started","callId":"waits","name":"waits"}', NULL, NULL, NULL, NULL),
	('full', 66, 'task.started', '{"id":"full:66","sessionId":"full","sequence":66,"recordedAtMs":1798906696746,"sessionTimeMs":653,"correlationId":"task_fails","causationId":"full:65","type":"task.started","taskId":"task-2","callId":"task_fails"}', NULL, NULL, NULL, NULL),
	('full', 43, 'context.appended', '{"id":"full:43","sessionId":"full","sequence":43,"recordedAtMs":1798906696637,"sessionTimeMs":544,"correlationId":"waits","causationId":"full:42","type":"context.appended","contextId":"context-7","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"waits\",\"name\":\"waits\",\"status\":\"running\",\"sourceSequence\":42,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 44, 'tool.requested', '{"id":"full:44","sessionId":"full","sequence":44,"recordedAtMs":1798906696686,"sessionTimeMs":593,"correlationId":"task","type":"tool.requested","call":{"callId":"task","name":"task","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 45, 'tool.started', '{"id":"full:45","sessionId":"full","sequence":45,"recordedAtMs":1798906696687,"sessionTimeMs":594,"correlationId":"task","causationId":"full:44","type":"tool.started","callId":"task","name":"task"}', NULL, NULL, NULL, NULL),
	('full', 46, 'context.appended', '{"id":"full:46","sessionId":"full","sequence":46,"recordedAtMs":1798906696689,"sessionTimeMs":596,"correlationId":"task","causationId":"full:45","type":"context.appended","contextId":"context-8","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task\",\"name\":\"task\",\"status\":\"running\",\"sourceSequence\":45,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 47, 'task.accepted', '{"id":"full:47","sessionId":"full","sequence":47,"recordedAtMs":1798906696692,"sessionTimeMs":599,"correlationId":"task","causationId":"full:45","type":"task.accepted","taskId":"task-1","callId":"task"}', NULL, NULL, NULL, NULL),
	('full', 48, 'tool.completed', '{"id":"full:48","sessionId":"full","sequence":48,"recordedAtMs":1798906696693,"sessionTimeMs":600,"correlationId":"task","causationId":"full:45","type":"tool.completed","callId":"task","outcome":{"type":"accepted_task","taskId":"task-1"}}', NULL, NULL, NULL, NULL),
	('full', 49, 'context.appended', '{"id":"full:49","sessionId":"full","sequence":49,"recordedAtMs":1798906696696,"sessionTimeMs":603,"correlationId":"task","causationId":"full:48","type":"context.appended","contextId":"context-9","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task\",\"name\":\"task\",\"status\":\"background\",\"sourceSequence\":48,\"taskId\":\"task-1\",\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 50, 'tool.delivered', '{"id":"full:50","sessionId":"full","sequence":50,"recordedAtMs":1798906696696,"sessionTimeMs":603,"correlationId":"task","causationId":"full:48","type":"tool.delivered","callId":"task"}', NULL, NULL, NULL, NULL),
	('full', 51, 'task.started', '{"id":"full:51","sessionId":"full","sequence":51,"recordedAtMs":1798906696696,"sessionTimeMs":603,"correlationId":"task","causationId":"full:50","type":"task.started","taskId":"task-1","callId":"task"}', NULL, NULL, NULL, NULL),
	('full', 52, 'task.progress', '{"id":"full:52","sessionId":"full","sequence":52,"recordedAtMs":1798906696699,"sessionTimeMs":606,"correlationId":"task","causationId":"full:51","type":"task.progress","taskId":"task-1","callId":"task","update":"half"}', NULL, NULL, NULL, NULL),
	('full', 53, 'context.appended', '{"id":"full:53","sessionId":"full","sequence":53,"recordedAtMs":1798906696708,"sessionTimeMs":615,"correlationId":"task","causationId":"full:52","type":"context.appended","contextId":"context-10","kind":"background","text":"{\"type\":\"task.progress\",\"taskId\":\"task-1\",\"callId\":\"task\",\"update\":\"half\",\"name\":\"task\",\"sourceSequence\":52}"}', NULL, NULL, NULL, NULL),
	('full', 54, 'task.completed', '{"id":"full:54","sessionId":"full","sequence":54,"recordedAtMs":1798906696709,"sessionTimeMs":615,"correlationId":"task","causationId":"full:51","type":"task.completed","taskId":"task-1","callId":"task","result":"untold"}', NULL, NULL, NULL, NULL),
	('full', 55, 'context.appended', '{"id":"full:55","sessionId":"full","sequence":55,"recordedAtMs":1798906696712,"sessionTimeMs":619,"correlationId":"task","causationId":"full:54","type":"context.appended","contextId":"context-11","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task\",\"name\":\"task\",\"status\":\"completed\",\"sourceSequence\":54,\"taskId\":\"task-1\",\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 56, 'context.appended', '{"id":"full:56","sessionId":"full","sequence":56,"recordedAtMs":1798906696712,"sessionTimeMs":619,"correlationId":"task","causationId":"full:54","type":"context.appended","contextId":"context-12","kind":"say","text":"{\"type\":\"task.completed\",\"taskId\":\"task-1\",\"callId\":\"task\",\"result\":\"untold\",\"name\":\"task\",\"sourceSequence\":54}"}', NULL, NULL, NULL, NULL),
	('full', 57, 'context.delivery', '{"id":"full:57","sessionId":"full","sequence":57,"recordedAtMs":1798906696713,"sessionTimeMs":620,"correlationId":"task","causationId":"full:54","type":"context.delivery","contextId":"context-12","status":"failed","error":"Not now"}', NULL, NULL, NULL, NULL),
	('full', 58, 'task.delivery_failed', '{"id":"full:58","sessionId":"full","sequence":58,"recordedAtMs":1798906696713,"sessionTimeMs":620,"correlationId":"task","causationId":"full:54","type":"task.delivery_failed","taskId":"task-1","callId":"task","phase":"terminal","error":"Not now"}', NULL, NULL, NULL, NULL),
	('full', 59, 'tool.requested', '{"id":"full:59","sessionId":"full","sequence":59,"recordedAtMs":1798906696737,"sessionTimeMs":644,"correlationId":"task_fails","type":"tool.requested","call":{"callId":"task_fails","name":"task_fails","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 60, 'tool.started', '{"id":"full:60","sessionId":"full","sequence":60,"recordedAtMs":1798906696742,"sessionTimeMs":649,"correlationId":"task_fails","causationId":"full:59","type":"tool.started","callId":"task_fails","name":"task_fails"}', NULL, NULL, NULL, NULL),
	('full', 61, 'context.appended', '{"id":"full:61","sessionId":"full","sequence":61,"recordedAtMs":1798906696743,"sessionTimeMs":650,"correlationId":"task_fails","causationId":"full:60","type":"context.appended","contextId":"context-13","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task_fails\",\"name\":\"task_fails\",\"status\":\"running\",\"sourceSequence\":60,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 62, 'task.accepted', '{"id":"full:62","sessionId":"full","sequence":62,"recordedAtMs":1798906696744,"sessionTimeMs":651,"correlationId":"task_fails","causationId":"full:60","type":"task.accepted","taskId":"task-2","callId":"task_fails"}', NULL, NULL, NULL, NULL),
	('full', 63, 'tool.completed', '{"id":"full:63","sessionId":"full","sequence":63,"recordedAtMs":1798906696745,"sessionTimeMs":651,"correlationId":"task_fails","causationId":"full:60","type":"tool.completed","callId":"task_fails","outcome":{"type":"accepted_task","taskId":"task-2"}}', NULL, NULL, NULL, NULL),
	('full', 64, 'context.appended', '{"id":"full:64","sessionId":"full","sequence":64,"recordedAtMs":1798906696746,"sessionTimeMs":653,"correlationId":"task_fails","causationId":"full:63","type":"context.appended","contextId":"context-14","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task_fails\",\"name\":\"task_fails\",\"status\":\"background\",\"sourceSequence\":63,\"taskId\":\"task-2\",\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 65, 'tool.delivered', '{"id":"full:65","sessionId":"full","sequence":65,"recordedAtMs":1798906696746,"sessionTimeMs":653,"correlationId":"task_fails","causationId":"full:63","type":"tool.delivered","callId":"task_fails"}', NULL, NULL, NULL, NULL),
	('full', 93, 'backend.response', '{"id":"full:93","sessionId":"full","sequence":93,"recordedAtMs":1798906696902,"sessionTimeMs":809,"type":"backend.response","responseId":"r1","phase":"completed"}', NULL, NULL, NULL, NULL),
	('full', 67, 'task.failed', '{"id":"full:67","sessionId":"full","sequence":67,"recordedAtMs":1798906696754,"sessionTimeMs":661,"correlationId":"task_fails","causationId":"full:66","type":"task.failed","taskId":"task-2","callId":"task_fails","code":"failed","error":"Sold out","detail":"Error: Sold out\n    at task task_fails (packages/harness/src/internal/telemetry/Telemetry.ts:197:35)\n    at Session.resume"}', NULL, NULL, NULL, NULL),
	('full', 68, 'context.appended', '{"id":"full:68","sessionId":"full","sequence":68,"recordedAtMs":1798906696757,"sessionTimeMs":664,"correlationId":"task_fails","causationId":"full:67","type":"context.appended","contextId":"context-15","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task_fails\",\"name\":\"task_fails\",\"status\":\"failed\",\"sourceSequence\":67,\"taskId\":\"task-2\",\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 69, 'context.appended', '{"id":"full:69","sessionId":"full","sequence":69,"recordedAtMs":1798906696757,"sessionTimeMs":664,"correlationId":"task_fails","causationId":"full:67","type":"context.appended","contextId":"context-16","kind":"say","text":"{\"type\":\"task.failed\",\"taskId\":\"task-2\",\"callId\":\"task_fails\",\"code\":\"failed\",\"error\":\"Sold out\",\"name\":\"task_fails\",\"sourceSequence\":67}"}', NULL, NULL, NULL, NULL),
	('full', 70, 'tool.requested', '{"id":"full:70","sessionId":"full","sequence":70,"recordedAtMs":1798906696790,"sessionTimeMs":697,"correlationId":"task_waits","type":"tool.requested","call":{"callId":"task_waits","name":"task_waits","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 71, 'tool.started', '{"id":"full:71","sessionId":"full","sequence":71,"recordedAtMs":1798906696791,"sessionTimeMs":698,"correlationId":"task_waits","causationId":"full:70","type":"tool.started","callId":"task_waits","name":"task_waits"}', NULL, NULL, NULL, NULL),
	('full', 72, 'context.appended', '{"id":"full:72","sessionId":"full","sequence":72,"recordedAtMs":1798906696793,"sessionTimeMs":699,"correlationId":"task_waits","causationId":"full:71","type":"context.appended","contextId":"context-17","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task_waits\",\"name\":\"task_waits\",\"status\":\"running\",\"sourceSequence\":71,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 73, 'task.accepted', '{"id":"full:73","sessionId":"full","sequence":73,"recordedAtMs":1798906696793,"sessionTimeMs":700,"correlationId":"task_waits","causationId":"full:71","type":"task.accepted","taskId":"task-3","callId":"task_waits"}', NULL, NULL, NULL, NULL),
	('full', 74, 'tool.completed', '{"id":"full:74","sessionId":"full","sequence":74,"recordedAtMs":1798906696793,"sessionTimeMs":700,"correlationId":"task_waits","causationId":"full:71","type":"tool.completed","callId":"task_waits","outcome":{"type":"accepted_task","taskId":"task-3"}}', NULL, NULL, NULL, NULL),
	('full', 75, 'context.appended', '{"id":"full:75","sessionId":"full","sequence":75,"recordedAtMs":1798906696796,"sessionTimeMs":702,"correlationId":"task_waits","causationId":"full:74","type":"context.appended","contextId":"context-18","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"task_waits\",\"name\":\"task_waits\",\"status\":\"background\",\"sourceSequence\":74,\"taskId\":\"task-3\",\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 76, 'tool.delivered', '{"id":"full:76","sessionId":"full","sequence":76,"recordedAtMs":1798906696796,"sessionTimeMs":703,"correlationId":"task_waits","causationId":"full:74","type":"tool.delivered","callId":"task_waits"}', NULL, NULL, NULL, NULL),
	('full', 77, 'task.started', '{"id":"full:77","sessionId":"full","sequence":77,"recordedAtMs":1798906696796,"sessionTimeMs":703,"correlationId":"task_waits","causationId":"full:76","type":"task.started","taskId":"task-3","callId":"task_waits"}', NULL, NULL, NULL, NULL),
	('full', 78, 'tool.requested', '{"id":"full:78","sessionId":"full","sequence":78,"recordedAtMs":1798906696842,"sessionTimeMs":749,"correlationId":"again","type":"tool.requested","call":{"callId":"again","name":"waits","arguments":{}}}', NULL, NULL, NULL, NULL),
	('full', 79, 'tool.repeated', '{"id":"full:79","sessionId":"full","sequence":79,"recordedAtMs":1798906696844,"sessionTimeMs":751,"correlationId":"again","causationId":"full:78","type":"tool.repeated","callId":"again","firstCallId":"waits","action":"refuse"}', NULL, NULL, NULL, NULL),
	('full', 80, 'tool.denied', '{"id":"full:80","sessionId":"full","sequence":80,"recordedAtMs":1798906696845,"sessionTimeMs":752,"correlationId":"again","causationId":"full:79","type":"tool.denied","callId":"again","reason":"The same call (waits) was made already, and its outcome holds for this one too."}', NULL, NULL, NULL, NULL),
	('full', 81, 'context.appended', '{"id":"full:81","sessionId":"full","sequence":81,"recordedAtMs":1798906696848,"sessionTimeMs":755,"correlationId":"again","causationId":"full:80","type":"context.appended","contextId":"context-19","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"again\",\"name\":\"waits\",\"status\":\"failed\",\"sourceSequence\":80,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('full', 82, 'tool.delivered', '{"id":"full:82","sessionId":"full","sequence":82,"recordedAtMs":1798906696848,"sessionTimeMs":755,"correlationId":"again","causationId":"full:80","type":"tool.delivered","callId":"again"}', NULL, NULL, NULL, NULL),
	('full', 83, 'tool.denied', '{"id":"full:83","sessionId":"full","sequence":83,"recordedAtMs":1798906696897,"sessionTimeMs":804,"correlationId":"asks","causationId":"full:39","type":"tool.denied","callId":"asks","reason":"Too much"}', NULL, NULL, NULL, NULL),
	('full', 84, 'agent.changed', '{"id":"full:84","sessionId":"full","sequence":84,"recordedAtMs":1798906696900,"sessionTimeMs":807,"type":"agent.changed","agent":"office","instructions":"You are the office."}', NULL, NULL, NULL, NULL),
	('full', 85, 'key.pressed', '{"id":"full:85","sessionId":"full","sequence":85,"recordedAtMs":1798906696901,"sessionTimeMs":808,"type":"key.pressed","key":"#"}', NULL, NULL, NULL, NULL),
	('full', 86, 'client.resumable', '{"id":"full:86","sessionId":"full","sequence":86,"recordedAtMs":1798906696901,"sessionTimeMs":808,"type":"client.resumable","tokenHash":"0000000000000000000000000000000000000000000000000000000000000000"}', NULL, NULL, NULL, NULL),
	('full', 87, 'guardrail.tripped', '{"id":"full:87","sessionId":"full","sequence":87,"recordedAtMs":1798906696901,"sessionTimeMs":808,"type":"guardrail.tripped","name":"tone","role":"assistant","action":"steer","reason":"Rude"}', NULL, NULL, NULL, NULL),
	('full', 88, 'context.delivery', '{"id":"full:88","sessionId":"full","sequence":88,"recordedAtMs":1798906696901,"sessionTimeMs":808,"type":"context.delivery","contextId":"context-1","status":"acknowledged"}', NULL, NULL, NULL, NULL),
	('full', 89, 'tool.delivery_failed', '{"id":"full:89","sessionId":"full","sequence":89,"recordedAtMs":1798906696902,"sessionTimeMs":808,"correlationId":"fails","type":"tool.delivery_failed","callId":"fails","error":"Too late","source":"provider"}', NULL, NULL, NULL, NULL),
	('full', 90, 'transcript.fragment', '{"id":"full:90","sessionId":"full","sequence":90,"recordedAtMs":1798906696902,"sessionTimeMs":809,"type":"transcript.fragment","role":"assistant","text":"Clear.","startMs":0,"endMs":400}', NULL, NULL, NULL, NULL),
	('full', 91, 'delegation.created', '{"id":"full:91","sessionId":"full","sequence":91,"recordedAtMs":1798906696902,"sessionTimeMs":809,"type":"delegation.created","delegationId":"d1","target":"responses","responseId":"r1"}', NULL, NULL, NULL, NULL),
	('full', 92, 'backend.tool', '{"id":"full:92","sessionId":"full","sequence":92,"recordedAtMs":1798906696902,"sessionTimeMs":809,"type":"backend.tool","responseId":"r1","toolId":"t1","phase":"completed","name":"web_search"}', NULL, NULL, NULL, NULL),
	('full', 94, 'usage.duration', '{"id":"full:94","sessionId":"full","sequence":94,"recordedAtMs":1798906696902,"sessionTimeMs":809,"type":"usage.duration","seconds":2,"model":"fake"}', NULL, NULL, NULL, NULL),
	('full', 95, 'provider.diagnostic', '{"id":"full:95","sessionId":"full","sequence":95,"recordedAtMs":1798906696902,"sessionTimeMs":809,"type":"provider.diagnostic","diagnostic":{"frames":[1,null]}}', NULL, NULL, NULL, NULL),
	('full', 96, 'provider.error', '{"id":"full:96","sessionId":"full","sequence":96,"recordedAtMs":1798906696903,"sessionTimeMs":809,"type":"provider.error","message":"Busy","recoverable":true,"code":"busy"}', NULL, NULL, NULL, NULL),
	('full', 97, 'provider.error', '{"id":"full:97","sessionId":"full","sequence":97,"recordedAtMs":1798906696903,"sessionTimeMs":810,"type":"provider.error","message":"The provider closed the connection: dropped","recoverable":true,"code":"connection_closed"}', NULL, NULL, NULL, NULL),
	('full', 98, 'provider.closed', '{"id":"full:98","sessionId":"full","sequence":98,"recordedAtMs":1798906696903,"sessionTimeMs":810,"type":"provider.closed","reason":"dropped"}', NULL, NULL, NULL, NULL),
	('full', 99, 'provider.reconnecting', '{"id":"full:99","sessionId":"full","sequence":99,"recordedAtMs":1798906696904,"sessionTimeMs":811,"type":"provider.reconnecting","attempt":1,"reason":"The provider closed the connection: dropped"}', NULL, NULL, NULL, NULL),
	('full', 100, 'provider.ready', '{"id":"full:100","sessionId":"full","sequence":100,"recordedAtMs":1798906697069,"sessionTimeMs":976,"type":"provider.ready","model":"fake","provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"connection":3}', NULL, NULL, NULL, NULL),
	('full', 101, 'context.appended', '{"id":"full:101","sessionId":"full","sequence":101,"recordedAtMs":1798906697070,"sessionTimeMs":976,"correlationId":"asks","causationId":"full:83","type":"context.appended","contextId":"context-20","kind":"say","text":"The tool asks (asks) has answered: {\"type\":\"denied\",\"reason\":\"Too much\"}"}', NULL, NULL, NULL, NULL),
	('full', 102, 'tool.delivered', '{"id":"full:102","sessionId":"full","sequence":102,"recordedAtMs":1798906697070,"sessionTimeMs":977,"correlationId":"asks","causationId":"full:83","type":"tool.delivered","callId":"asks"}', NULL, NULL, NULL, NULL),
	('full', 103, 'tool.cancelled', '{"id":"full:103","sessionId":"full","sequence":103,"recordedAtMs":1798906697463,"sessionTimeMs":1370,"correlationId":"waits","causationId":"full:42","type":"tool.cancelled","callId":"waits","reason":"session_closed"}', NULL, NULL, NULL, NULL),
	('full', 104, 'task.cancelled', '{"id":"full:104","sessionId":"full","sequence":104,"recordedAtMs":1798906697464,"sessionTimeMs":1371,"correlationId":"task_waits","causationId":"full:77","type":"task.cancelled","taskId":"task-3","callId":"task_waits","reason":"session_closed"}', NULL, NULL, NULL, NULL),
	('full', 105, 'provider.closed', '{"id":"full:105","sessionId":"full","sequence":105,"recordedAtMs":1798906697465,"sessionTimeMs":1372,"type":"provider.closed","reason":"closed","finalized":true}', NULL, NULL, NULL, NULL),
	('full', 106, 'session.ended', '{"id":"full:106","sessionId":"full","sequence":106,"recordedAtMs":1798906697465,"sessionTimeMs":1372,"type":"session.ended","reason":"closed","by":"host"}', NULL, NULL, NULL, NULL),
	('metadata', 1, 'session.started', '{"id":"metadata:1","sessionId":"metadata","sequence":1,"recordedAtMs":1798906697512,"sessionTimeMs":1,"type":"session.started","formatVersion":2,"provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"tools":[],"audioRetention":"metadata"}', NULL, NULL, NULL, NULL),
	('metadata', 2, 'provider.ready', '{"id":"metadata:2","sessionId":"metadata","sequence":2,"recordedAtMs":1798906697513,"sessionTimeMs":3,"type":"provider.ready","model":"fake","provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"connection":1}', NULL, NULL, NULL, NULL),
	('metadata', 3, 'audio.input', '{"id":"metadata:3","sessionId":"metadata","sequence":3,"recordedAtMs":1798906697514,"sessionTimeMs":3,"type":"audio.input","chunk":{"streamId":"microphone","sequence":0,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":0,"byteLength":320,"audible":true}}', NULL, NULL, NULL, NULL),
	('metadata', 4, 'speech.started', '{"id":"metadata:4","sessionId":"metadata","sequence":4,"recordedAtMs":1798906697514,"sessionTimeMs":4,"type":"speech.started","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('metadata', 5, 'speech.stopped', '{"id":"metadata:5","sessionId":"metadata","sequence":5,"recordedAtMs":1798906697514,"sessionTimeMs":4,"type":"speech.stopped","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('metadata', 6, 'transcript', '{"id":"metadata:6","sessionId":"metadata","sequence":6,"recordedAtMs":1798906697515,"sessionTimeMs":4,"type":"transcript","role":"user","text":"Blåbær?\nTwo, please.","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('metadata', 7, 'response.state', '{"id":"metadata:7","sessionId":"metadata","sequence":7,"recordedAtMs":1798906697515,"sessionTimeMs":4,"type":"response.state","state":"active"}', NULL, NULL, NULL, NULL),
	('metadata', 8, 'transcript.delta', '{"id":"metadata:8","sessionId":"metadata","sequence":8,"recordedAtMs":1798906697515,"sessionTimeMs":4,"type":"transcript.delta","role":"assistant","delta":"Two of those","streamId":"a1"}', NULL, NULL, NULL, NULL),
	('metadata', 9, 'audio.output', '{"id":"metadata:9","sessionId":"metadata","sequence":9,"recordedAtMs":1798906697566,"sessionTimeMs":56,"type":"audio.output","chunk":{"streamId":"a1","sequence":0,"encoding":"pcm_s16le","sampleRate":24000,"channels":1,"startSample":0,"byteLength":960,"audible":true}}', NULL, NULL, NULL, NULL),
	('metadata', 10, 'playout.progress', '{"id":"metadata:10","sessionId":"metadata","sequence":10,"recordedAtMs":1798906697567,"sessionTimeMs":56,"type":"playout.progress","streamId":"a1","playedThroughSample":120,"playing":false}', NULL, NULL, NULL, NULL),
	('metadata', 11, 'playout.range', '{"id":"metadata:11","sessionId":"metadata","sequence":11,"recordedAtMs":1798906697567,"sessionTimeMs":56,"type":"playout.range","streamId":"a1","startSample":120,"endSample":240,"status":"played"}', NULL, NULL, NULL, NULL),
	('metadata', 12, 'audio.interrupted', '{"id":"metadata:12","sessionId":"metadata","sequence":12,"recordedAtMs":1798906697567,"sessionTimeMs":57,"type":"audio.interrupted","streamId":"a1","heardThroughSample":240}', NULL, NULL, NULL, NULL),
	('metadata', 13, 'response.state', '{"id":"metadata:13","sessionId":"metadata","sequence":13,"recordedAtMs":1798906697568,"sessionTimeMs":57,"type":"response.state","state":"idle"}', NULL, NULL, NULL, NULL),
	('metadata', 14, 'usage', '{"id":"metadata:14","sessionId":"metadata","sequence":14,"recordedAtMs":1798906697568,"sessionTimeMs":57,"type":"usage","source":"response","model":"fake","usage":{"inputTokens":9,"outputTokens":4,"totalTokens":13}}', NULL, NULL, NULL, NULL),
	('metadata', 15, 'provider.closed', '{"id":"metadata:15","sessionId":"metadata","sequence":15,"recordedAtMs":1798906697621,"sessionTimeMs":111,"type":"provider.closed","reason":"owner_revoked","finalized":true}', NULL, NULL, NULL, NULL),
	('metadata', 16, 'session.ended', '{"id":"metadata:16","sessionId":"metadata","sequence":16,"recordedAtMs":1798906697622,"sessionTimeMs":111,"type":"session.ended","reason":"owner_revoked","by":"harness"}', NULL, NULL, NULL, NULL),
	('suspended', 1, 'session.started', '{"id":"suspended:1","sessionId":"suspended","sequence":1,"recordedAtMs":1798906697633,"sessionTimeMs":2,"type":"session.started","formatVersion":2,"provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"tools":[{"name":"answers","description":"answers","parameters":{"type":"object","properties":{}}},{"name":"fails","description":"fails","parameters":{"type":"object","properties":{}}},{"name":"asks","description":"asks","parameters":{"type":"object","properties":{}}},{"name":"waits","description":"waits","parameters":{"type":"object","properties":{}}},{"name":"task","description":"task","parameters":{"type":"object","properties":{}}},{"name":"task_fails","description":"task_fails","parameters":{"type":"object","properties":{}}},{"name":"task_waits","description":"task_waits","parameters":{"type":"object","properties":{}}}],"audioRetention":"full"}', NULL, NULL, NULL, NULL),
	('suspended', 2, 'provider.ready', '{"id":"suspended:2","sessionId":"suspended","sequence":2,"recordedAtMs":1798906697634,"sessionTimeMs":3,"type":"provider.ready","model":"fake","provider":"fake","capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response","reconfigures":true},"connection":1}', NULL, NULL, NULL, NULL),
	('suspended', 3, 'audio.input', '{"id":"suspended:3","sessionId":"suspended","sequence":3,"recordedAtMs":1798906697635,"sessionTimeMs":3,"type":"audio.input","chunk":{"streamId":"microphone","sequence":0,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":0,"byteLength":320,"audible":true}}', '\x00005f05960a7c0feb13c317e61a3c1db21e3f1fde1e911d621b6318aa145410810b5606fb0099fb58f661f1d9ece3e89de521e381e1c9e0ffe022e228e403e79cead8ee97f3b4f80afe6e03b808c00d5e127116d9197b1c451e271f1c1f241e471c91191916f8114e0d3f08f1028cfd3af824f36fee41eab8e6f0e3fee1f0e0d0e09de152e3e2e538e93dedd0f1d0f615fc7901d106f50bbf100815b1189e1bb81df01e3c1f9a1e0e1da51a71178a130e0f1f0ae30482ff25faf4f418f0b4ebece7dbe499e237e1c0e037e199e2dbe4ece7b4eb18f0f4f425fa82ffe3041f0a0e0f8a137117a51a0e1d9a1e3c1ff01eb81d9e1bb1180815bf10f50bd106790115fcd0f6d0f13ded38e9e2e552e39de1d0e0f0e0fee1f0e3b8e641ea6fee24f33af88cfdf1023f084e0df81119169119471c241e1c1f271f451e7b1cd9197116', 1046005614, NULL, NULL),
	('suspended', 4, 'speech.started', '{"id":"suspended:4","sessionId":"suspended","sequence":4,"recordedAtMs":1798906697635,"sessionTimeMs":4,"type":"speech.started","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('suspended', 5, 'speech.stopped', '{"id":"suspended:5","sessionId":"suspended","sequence":5,"recordedAtMs":1798906697635,"sessionTimeMs":4,"type":"speech.stopped","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('suspended', 6, 'transcript', '{"id":"suspended:6","sessionId":"suspended","sequence":6,"recordedAtMs":1798906697635,"sessionTimeMs":4,"type":"transcript","role":"user","text":"Blåbær?\nTwo, please.","streamId":"u1"}', NULL, NULL, NULL, NULL),
	('suspended', 7, 'response.state', '{"id":"suspended:7","sessionId":"suspended","sequence":7,"recordedAtMs":1798906697635,"sessionTimeMs":4,"type":"response.state","state":"active"}', NULL, NULL, NULL, NULL),
	('suspended', 8, 'transcript.delta', '{"id":"suspended:8","sessionId":"suspended","sequence":8,"recordedAtMs":1798906697636,"sessionTimeMs":4,"type":"transcript.delta","role":"assistant","delta":"Two of those","streamId":"a1"}', NULL, NULL, NULL, NULL),
	('suspended', 9, 'audio.output', '{"id":"suspended:9","sessionId":"suspended","sequence":9,"recordedAtMs":1798906697686,"sessionTimeMs":54,"type":"audio.output","chunk":{"streamId":"a1","sequence":0,"encoding":"pcm_s16le","sampleRate":24000,"channels":1,"startSample":0,"byteLength":960,"audible":true}}', '\x0000cd0197035f052307e008960a430ce50d7c0f05118012eb1346158e16c317e418f019e61ac51b8c1c3c1dd21d4f1eb21efc1e2b1f3f1f391f181fde1e881e191e911def1c351c621b791a791963183917fb15aa144813d6115410c40e280d810bd009170856069104c702fb002fff63fd99fbd3f912f858f6a6f4fef261f1d0ef4deed9ec75eb23eae3e8b7e79fe69de5b2e4dde321e37de2f2e181e129e1ece0c9e0c0e0d3e0ffe046e1a7e122e2b6e263e328e405e5f9e503e722e855e99ceaf4eb5eedd8ee60f0f5f197f343f5f8f6b4f877fa3ffc0afed6ffa3016e033605fa06b8086e0a1c0cc00d570fe2105e12cb1327157116a817cb18d919d11ab21b7b1c2d1dc51d451eaa1ef61e271f3e1f3b1f1c1fe41e911e241e9e1dff1c471c771b8f1a91197e1855171916ca146913f8117810e90e4e0da80bf8093f087f06ba04f102250158ff8cfdc2fbfcf93af880f6cdf424f386f1f4ef6feefaec95eb41eaffe8d1e7b8e6b4e5c6e4f0e331e38be2fee18ae130e1f0e0cbe0c0e0d0e0fae03ee19de115e2a7e252e315e4f0e4e2e5e9e607e838e97dead4eb3dedb5ee3cf0d0f170f31bf5d0f68cf84efa15fce0fdacff790144030d05d1069008470af50b9a0d330fbf103c12ab13081554168d17b118c119bb1a9e1b6a1c1e1db81d3a1ea21ef01e241f3d1f3c1f201fea1e9a1e2f1eab1d0e1d581c8a1ba51aa919971871173616e9148a131a129b100e0f740dcf0b1f0a6708a806e3041b034f0182ffb6fdecfb25fa63f8a8f6f4f44af3abf118f092ee1bedb4eb5fea1ce9ece7d1e6cbe5dbe402e441e399e209e293e137e1f5e0cde0c0e0cde0f5e037e193e109e299e241e302e4dbe4cbe5d1e6ece71ce95feab4eb1bed92ee18f0abf14af3f4f4a8f663f825faecfbb6fd82ff4f011b03e304a80667081f0acf0b740d0e0f9b101a128a13e914361671179718a919a51a8a1b581c0e1dab1d2f1e9a1eea1e201f3c1f3d1f241ff01ea21e3a1eb81d1e1d6a1c9e1bbb1ac119b1188d1754160815ab133c12bf10330f9a0df50b470a9008d1060d0544037901acffe0fd15fc4efa8cf8d0f61bf570f3d0f13cf0b5ee3dedd4eb7dea38e907e8e9e6e2e5f0e415e452e3a7e215e29de13ee1fae0d0e0c0e0cbe0f0e030e18ae1fee18be231e3f0e3c6e4b4e5b8e6d1e7ffe841ea95ebfaec6feef4ef86f124f3cdf480f63af8fcf9c2fb8cfd58ff2501f102ba047f063f08f809a80b4e0de90e7810f8116913ca14191655177e1891198f1a771b471cff1c9e1d241e911ee41e1c1f3b1f3e1f271ff61eaa1e451ec51d2d1d7b1cb21bd11ad919cb18a81771162715cb13', 180560092, NULL, NULL),
	('suspended', 10, 'playout.progress', '{"id":"suspended:10","sessionId":"suspended","sequence":10,"recordedAtMs":1798906697686,"sessionTimeMs":55,"type":"playout.progress","streamId":"a1","playedThroughSample":120,"playing":false}', NULL, NULL, NULL, NULL),
	('suspended', 11, 'playout.range', '{"id":"suspended:11","sessionId":"suspended","sequence":11,"recordedAtMs":1798906697687,"sessionTimeMs":55,"type":"playout.range","streamId":"a1","startSample":120,"endSample":240,"status":"played"}', NULL, NULL, NULL, NULL),
	('suspended', 12, 'audio.interrupted', '{"id":"suspended:12","sessionId":"suspended","sequence":12,"recordedAtMs":1798906697687,"sessionTimeMs":56,"type":"audio.interrupted","streamId":"a1","heardThroughSample":240}', NULL, NULL, NULL, NULL),
	('suspended', 13, 'response.state', '{"id":"suspended:13","sessionId":"suspended","sequence":13,"recordedAtMs":1798906697687,"sessionTimeMs":56,"type":"response.state","state":"idle"}', NULL, NULL, NULL, NULL),
	('suspended', 14, 'usage', '{"id":"suspended:14","sessionId":"suspended","sequence":14,"recordedAtMs":1798906697687,"sessionTimeMs":56,"type":"usage","source":"response","model":"fake","usage":{"inputTokens":9,"outputTokens":4,"totalTokens":13}}', NULL, NULL, NULL, NULL),
	('suspended', 15, 'audio.input', '{"id":"suspended:15","sessionId":"suspended","sequence":15,"recordedAtMs":1798906697758,"sessionTimeMs":126,"type":"audio.input","chunk":{"streamId":"microphone","sequence":1,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":160,"byteLength":960,"audible":true,"law":"mulaw"},"spanMs":59}', '\xffc8b9afaba7a4a2a0a0a0a1a4a7aaafb7c4e84c3b312c2825222020202123262a2e36405cd0bdb3ada9a5a3a1a0a0a1a3a5a9adb4bed4583f352d292623212020212225282c323c4ee0c2b7aeaaa6a3a1a0a0a0a2a4a8abb0baca6f46382f2b2724222020202224272b2f38466fcabab0aba8a4a2a0a0a0a1a3a6aaaeb7c2e04e3c322c282522212020212326292d353f58d4beb4ada9a5a3a1a0a0a1a3a5a9ffc8b9afaba7a4a2a0a0a0a1a4a7aaafb7c4e84c3b312c2825222020202123262a2e36405cd0bdb3ada9a5a3a1a0a0a1a3a5a9adb4bed4583f352d292623212020212225282c323c4ee0c2b7aeaaa6a3a1a0a0a0a2a4a8abb0baca6f46382f2b2724222020202224272b2f38466fcabab0aba8a4a2a0a0a0a1a3a6aaaeb7c2e04e3c322c282522212020212326292d353f58d4beb4ada9a5a3a1a0a0a1a3a5a9ffc8b9afaba7a4a2a0a0a0a1a4a7aaafb7c4e84c3b312c2825222020202123262a2e36405cd0bdb3ada9a5a3a1a0a0a1a3a5a9adb4bed4583f352d292623212020212225282c323c4ee0c2b7aeaaa6a3a1a0a0a0a2a4a8abb0baca6f46382f2b2724222020202224272b2f38466fcabab0aba8a4a2a0a0a0a1a3a6aaaeb7c2e04e3c322c282522212020212326292d353f58d4beb4ada9a5a3a1a0a0a1a3a5a9', 95667927, NULL, NULL),
	('suspended', 16, 'audio.input', '{"id":"suspended:16","sessionId":"suspended","sequence":16,"recordedAtMs":1798906697841,"sessionTimeMs":209,"type":"audio.input","chunk":{"streamId":"microphone","sequence":2,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":640,"byteLength":9600,"audible":true,"law":"mulaw","lost":"not_stored"}}', NULL, NULL, NULL, NULL),
	('suspended', 17, 'audio.output', '{"id":"suspended:17","sessionId":"suspended","sequence":17,"recordedAtMs":1798906697844,"sessionTimeMs":213,"type":"audio.output","chunk":{"streamId":"a2","sequence":0,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":0,"byteLength":640,"audible":true,"law":"alaw"}}', '\xd5e0909b86828f888b8a8b888e8d818592ecda64161806020f090b0a0a080e0d00041d684afe949e87838c898b8a8a8b898c83849f95f2766a1c04000c090b0a0a0b090f030719177ac2ee9285808d8e888b8a8b888f82869b91e65262131a010d0e080b0a0b080e0d011a136252e6919b86828f888b8a8b888e8d808592eec27a171907030f090b0a0a0b090c00041c6a76f2959f84838c898b8a8a8b898c83879e94fe4a681d04000d0e080a0a0b090f0206181664daec9285818d8e888b8a8b888f82869b90e0d560101b06020f080b0a0b080e0d0105126c5ae4969886828f898b8a8a888e8d80849de8ca7e141e07030c090b0a0a0b090c03041f1572f6ea9c84808c898b8a8a8b898f83879997fa426e1205000d0e080b0a0b080f02061b1166d2e2939a818d8e888b8a8b888e8d819a93e2d266111b06020f080b0a0b', 166368991, NULL, NULL),
	('suspended', 18, 'tool.requested', '{"id":"suspended:18","sessionId":"suspended","sequence":18,"recordedAtMs":1798906697895,"sessionTimeMs":264,"correlationId":"waits","type":"tool.requested","call":{"callId":"waits","name":"waits","arguments":{}}}', NULL, NULL, NULL, NULL),
	('suspended', 19, 'tool.started', '{"id":"suspended:19","sessionId":"suspended","sequence":19,"recordedAtMs":1798906697896,"sessionTimeMs":265,"correlationId":"waits","causationId":"suspended:18","type":"tool.started","callId":"waits","name":"waits"}', NULL, NULL, NULL, NULL),
	('suspended', 20, 'context.appended', '{"id":"suspended:20","sessionId":"suspended","sequence":20,"recordedAtMs":1798906697900,"sessionTimeMs":269,"correlationId":"waits","causationId":"suspended:19","type":"context.appended","contextId":"context-1","kind":"background","text":"{\"type\":\"tool.status\",\"callId\":\"waits\",\"name\":\"waits\",\"status\":\"running\",\"sourceSequence\":19,\"argumentsExcerpt\":\"{}\",\"argumentsTruncated\":false}"}', NULL, NULL, NULL, NULL),
	('suspended', 21, 'provider.closed', '{"id":"suspended:21","sessionId":"suspended","sequence":21,"recordedAtMs":1798906697950,"sessionTimeMs":319,"type":"provider.closed","reason":"session_suspended","finalized":true}', NULL, NULL, NULL, NULL),
	('suspended', 22, 'session.suspended', '{"id":"suspended:22","sessionId":"suspended","sequence":22,"recordedAtMs":1798906697950,"sessionTimeMs":319,"type":"session.suspended","reason":"draining"}', NULL, NULL, NULL, NULL),
	('full', 3, 'audio.input', '{"id":"full:3","sessionId":"full","sequence":3,"recordedAtMs":1798906696114,"sessionTimeMs":21,"type":"audio.input","chunk":{"streamId":"microphone","sequence":0,"encoding":"pcm_s16le","sampleRate":8000,"channels":1,"startSample":0,"byteLength":320,"audible":true}}', NULL, 1046005614, 'full.caller.3.d6eec4984c59.wav', 44);
INSERT INTO public.duplex_migrations VALUES
	(1),
	(2);
INSERT INTO public.duplex_moves VALUES
	('full', 106, 'c0827d3d-d10d-4c6c-a514-07b6f5dd64bc', 0);
INSERT INTO public.duplex_sessions VALUES
	('suspended', 1, NULL, 1798906699250, 22, 'fake', 'full', 1798906697633, 319, NULL, 0.2771800853422224),
	('metadata', 1, NULL, 1798906699245, 16, 'fake', 'metadata', 1798906697512, 111, 'owner_revoked', 0.12904974393681767),
	('full', 1, NULL, 1798906699228, 106, 'fake', 'full', 1798906696100, 1372, 'closed', 0.8625872121482996);
ALTER TABLE ONLY public.duplex_commands
    ADD CONSTRAINT duplex_commands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duplex_events
    ADD CONSTRAINT duplex_events_pkey PRIMARY KEY (session_id, sequence);
ALTER TABLE ONLY public.duplex_hooks
    ADD CONSTRAINT duplex_hooks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.duplex_index
    ADD CONSTRAINT duplex_index_pkey PRIMARY KEY (session_id);
ALTER TABLE ONLY public.duplex_migrations
    ADD CONSTRAINT duplex_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.duplex_moves
    ADD CONSTRAINT duplex_moves_pkey PRIMARY KEY (session_id);
ALTER TABLE ONLY public.duplex_notes
    ADD CONSTRAINT duplex_notes_pkey PRIMARY KEY (session_id, name);
ALTER TABLE ONLY public.duplex_packs
    ADD CONSTRAINT duplex_packs_pkey PRIMARY KEY (session_id, last_sequence);
ALTER TABLE ONLY public.duplex_sessions
    ADD CONSTRAINT duplex_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duplex_unused_objects
    ADD CONSTRAINT duplex_unused_objects_pkey PRIMARY KEY (object);
CREATE INDEX duplex_index_by_keys ON public.duplex_index USING gin (keys) WHERE (keys IS NOT NULL);
CREATE INDEX duplex_index_by_notes ON public.duplex_index USING btree (noted, started_at_ms, session_id) WHERE (noted IS NOT NULL);
CREATE INDEX duplex_index_by_start ON public.duplex_index USING btree (started_at_ms, session_id) WHERE (terms IS NOT NULL);
CREATE INDEX duplex_index_waiting ON public.duplex_index USING btree (started_at_ms, session_id) WHERE (ticket IS NOT NULL);
CREATE INDEX duplex_sessions_by_start ON public.duplex_sessions USING btree (started_at_ms, id);
CREATE INDEX duplex_sessions_unended ON public.duplex_sessions USING btree (started_at_ms, id) WHERE (end_reason IS NULL);
CREATE INDEX duplex_sessions_waiting ON public.duplex_sessions USING btree (started_at_ms, id) WHERE (ticket IS NOT NULL);
ALTER TABLE ONLY public.duplex_index
    ADD CONSTRAINT duplex_index_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.duplex_sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.duplex_moves
    ADD CONSTRAINT duplex_moves_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.duplex_sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.duplex_notes
    ADD CONSTRAINT duplex_notes_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.duplex_sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.duplex_packs
    ADD CONSTRAINT duplex_packs_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.duplex_sessions(id) ON DELETE CASCADE;
