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
	('booked', 1, 'session.started', '{"id":"booked:1","sessionId":"booked","sequence":1,"recordedAtMs":1000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"},"metadata":{"customer":{"id":42}}}', NULL, NULL, NULL, NULL),
	('booked', 2, 'transcript', '{"id":"booked:2","sessionId":"booked","sequence":2,"recordedAtMs":1001,"sessionTimeMs":1,"type":"transcript","role":"user","text":"Die Straße, 予約"}', NULL, NULL, NULL, NULL),
	('booked', 3, 'tool.requested', '{"id":"booked:3","sessionId":"booked","sequence":3,"recordedAtMs":1002,"sessionTimeMs":2,"type":"tool.requested","call":{"callId":"c","name":"book","arguments":{}}}', NULL, NULL, NULL, NULL),
	('booked', 4, 'session.ended', '{"id":"booked:4","sessionId":"booked","sequence":4,"recordedAtMs":1003,"sessionTimeMs":3,"type":"session.ended","reason":"closed","by":"host"}', NULL, NULL, NULL, NULL),
	('failed', 1, 'session.started', '{"id":"failed:1","sessionId":"failed","sequence":1,"recordedAtMs":2000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"}}', NULL, NULL, NULL, NULL),
	('failed', 2, 'session.ended', '{"id":"failed:2","sessionId":"failed","sequence":2,"recordedAtMs":2001,"sessionTimeMs":1,"type":"session.ended","reason":"provider_error","by":"host"}', NULL, NULL, NULL, NULL),
	('copy', 1, 'session.started', '{"id":"copy:1","sessionId":"copy","sequence":1,"recordedAtMs":3000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"},"metadata":{"replayOf":"booked"}}', NULL, NULL, NULL, NULL),
	('copy', 2, 'session.ended', '{"id":"copy:2","sessionId":"copy","sequence":2,"recordedAtMs":3001,"sessionTimeMs":1,"type":"session.ended","reason":"closed","by":"host"}', NULL, NULL, NULL, NULL),
	('unended', 1, 'session.started', '{"id":"unended:1","sessionId":"unended","sequence":1,"recordedAtMs":4000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"}}', NULL, NULL, NULL, NULL),
	('unended', 2, 'transcript', '{"id":"unended:2","sessionId":"unended","sequence":2,"recordedAtMs":4001,"sessionTimeMs":1,"type":"transcript","role":"user","text":"Still here"}', NULL, NULL, NULL, NULL),
	('waiting', 1, 'session.started', '{"id":"waiting:1","sessionId":"waiting","sequence":1,"recordedAtMs":5000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"}}', NULL, NULL, NULL, NULL),
	('waiting', 2, 'transcript', '{"id":"waiting:2","sessionId":"waiting","sequence":2,"recordedAtMs":5001,"sessionTimeMs":1,"type":"transcript","role":"user","text":"Not indexed yet"}', NULL, NULL, NULL, NULL),
	('waiting', 3, 'session.ended', '{"id":"waiting:3","sessionId":"waiting","sequence":3,"recordedAtMs":5002,"sessionTimeMs":2,"type":"session.ended","reason":"closed","by":"host"}', NULL, NULL, NULL, NULL);
INSERT INTO public.duplex_index VALUES
	('copy', 3000, NULL, NULL, '
"provider:fake"
"end:closed"
"metadata:[\"replayOf\",\"booked\"]"
"copyOf:booked"
', '{"metadata":{"replayOf":"booked"}}', '', '{-183590225,-1766943876,1582928614,1751395973,-1163710758,-163753490}'),
	('failed', 2000, NULL, '
', '
"provider:fake"
"end:provider_error"
"takesNotes"
"failed"
', '{"failed":true}', '', '{-183590225,942906228,642507160,-1042799880,-163753490}'),
	('booked', 1000, NULL, '
"noted:crm"
', '
"provider:fake"
"tool:book"
"end:closed"
"metadata:[\"customer.id\",\"42\"]"
"takesNotes"
"noted:crm"
"note:[\"crm.outcome\",\"terrace\"]"
', '{"metadata":{"customer":{"id":42}},"notes":{"crm":{"outcome":"terrace"}}}', 'DIE STRASSE, 予約
TERRACE', '{-183590225,-2117581826,-1766943876,1738119293,642507160,-550746627,925314725,-1163710758,-163753490,-1056181741,-871627932,-1072959360,621580159,-703851742,-787739837,-687074123,-1005848884,688690635,-1923046857,24498131,1070498734,1474882803,-221525024,2126864964,1795334850,653618115,2080701468,1037384781,1711446755,1543670565,-20193596,-1982856975,1242912725,-1031840439,1561963249,917295145,-372135223,-1598464208,86370480,-698860122,-1965477795,1957536570,1008300882,-520036565,-17833748,1810598011,1884448515,-1014479057,-1838082928,-1876930605,-2106155762,-972293646,469064306,617355926,1862592421,768942877,2077891349,591192160,-1320279412,-1464267796,-1697035891,2122752904,-466342187}');
INSERT INTO public.duplex_migrations VALUES
	(1),
	(2);
INSERT INTO public.duplex_notes VALUES
	('booked', '"crm"', 1, '{"write":"b458c800-06b7-406c-b4ce-fc203af9e1d1","note":{"name":"crm","version":1,"attempts":1,"value":{"outcome":"terrace"}}}'),
	('failed', '"crm"', 1, '{"write":"ced27687-f676-425f-81be-057e258de913","note":{"name":"crm","version":1,"attempts":1,"dueAtMs":5000,"error":"Timed out"}}');
INSERT INTO public.duplex_sessions VALUES
	('unended', 1, NULL, 1798906711624, 2, 'fake', NULL, 4000, 1, NULL, 0.5309783982805008),
	('booked', 1, NULL, 1798906711598, 4, 'fake', NULL, 1000, 3, 'closed', NULL),
	('copy', 1, NULL, 1798906711618, 2, 'fake', NULL, 3000, 1, 'closed', NULL),
	('failed', 1, NULL, 1798906711612, 2, 'fake', NULL, 2000, 1, 'provider_error', NULL),
	('waiting', 1, NULL, 1798906711673, 3, 'fake', NULL, 5000, 2, 'closed', 0.7032781849353467);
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
