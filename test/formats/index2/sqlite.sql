PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE duplex_migrations (version INTEGER PRIMARY KEY);
INSERT INTO duplex_migrations VALUES(1);
INSERT INTO duplex_migrations VALUES(2);
CREATE TABLE duplex_sessions (
      id TEXT PRIMARY KEY,
      epoch INTEGER NOT NULL,
      writer TEXT,
      writer_seen_at_ms DOUBLE PRECISION NOT NULL,
      last_sequence INTEGER NOT NULL,
      provider TEXT,
      audio_retention TEXT,
      started_at_ms DOUBLE PRECISION NOT NULL,
      duration_ms DOUBLE PRECISION,
      end_reason TEXT
    , ticket DOUBLE PRECISION DEFAULT 1);
INSERT INTO duplex_sessions VALUES('booked',1,NULL,1798906711822.0,4,'fake',NULL,1000.0,3.0,'closed',NULL);
INSERT INTO duplex_sessions VALUES('failed',1,NULL,1798906711827.0,2,'fake',NULL,2000.0,1.0,'provider_error',NULL);
INSERT INTO duplex_sessions VALUES('copy',1,NULL,1798906711833.0,2,'fake',NULL,3000.0,1.0,'closed',NULL);
INSERT INTO duplex_sessions VALUES('unended',1,NULL,1798906711840.0,2,'fake',NULL,4000.0,1.0,NULL,-1003017597081337984.0);
INSERT INTO duplex_sessions VALUES('waiting',1,NULL,1798906711858.0,3,'fake',NULL,5000.0,2.0,'closed',3332129630168350720.0);
CREATE TABLE duplex_events (
      session_id TEXT NOT NULL,
      sequence INTEGER NOT NULL,
      type TEXT NOT NULL,
      record TEXT NOT NULL,
      pcm BLOB, checksum INTEGER, object TEXT, object_from INTEGER,
      PRIMARY KEY (session_id, sequence)
    );
INSERT INTO duplex_events VALUES('booked',1,'session.started','{"id":"booked:1","sessionId":"booked","sequence":1,"recordedAtMs":1000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"},"metadata":{"customer":{"id":42}}}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('booked',2,'transcript','{"id":"booked:2","sessionId":"booked","sequence":2,"recordedAtMs":1001,"sessionTimeMs":1,"type":"transcript","role":"user","text":"Die Straße, 予約"}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('booked',3,'tool.requested','{"id":"booked:3","sessionId":"booked","sequence":3,"recordedAtMs":1002,"sessionTimeMs":2,"type":"tool.requested","call":{"callId":"c","name":"book","arguments":{}}}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('booked',4,'session.ended','{"id":"booked:4","sessionId":"booked","sequence":4,"recordedAtMs":1003,"sessionTimeMs":3,"type":"session.ended","reason":"closed","by":"host"}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('failed',1,'session.started','{"id":"failed:1","sessionId":"failed","sequence":1,"recordedAtMs":2000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"}}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('failed',2,'session.ended','{"id":"failed:2","sessionId":"failed","sequence":2,"recordedAtMs":2001,"sessionTimeMs":1,"type":"session.ended","reason":"provider_error","by":"host"}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('copy',1,'session.started','{"id":"copy:1","sessionId":"copy","sequence":1,"recordedAtMs":3000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"},"metadata":{"replayOf":"booked"}}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('copy',2,'session.ended','{"id":"copy:2","sessionId":"copy","sequence":2,"recordedAtMs":3001,"sessionTimeMs":1,"type":"session.ended","reason":"closed","by":"host"}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('unended',1,'session.started','{"id":"unended:1","sessionId":"unended","sequence":1,"recordedAtMs":4000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"}}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('unended',2,'transcript','{"id":"unended:2","sessionId":"unended","sequence":2,"recordedAtMs":4001,"sessionTimeMs":1,"type":"transcript","role":"user","text":"Still here"}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('waiting',1,'session.started','{"id":"waiting:1","sessionId":"waiting","sequence":1,"recordedAtMs":5000,"sessionTimeMs":0,"type":"session.started","formatVersion":1,"provider":"fake","tools":[],"capabilities":{"continuousInputDuringOutput":true,"modelManagedFloor":false,"supportsToolCalls":true,"supportsAsyncContext":true,"supportsPlayoutAcknowledgements":true,"inputCadence":"on-demand","outputLifecycle":"response"}}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('waiting',2,'transcript','{"id":"waiting:2","sessionId":"waiting","sequence":2,"recordedAtMs":5001,"sessionTimeMs":1,"type":"transcript","role":"user","text":"Not indexed yet"}',NULL,NULL,NULL,NULL);
INSERT INTO duplex_events VALUES('waiting',3,'session.ended','{"id":"waiting:3","sessionId":"waiting","sequence":3,"recordedAtMs":5002,"sessionTimeMs":2,"type":"session.ended","reason":"closed","by":"host"}',NULL,NULL,NULL,NULL);
CREATE TABLE duplex_commands (id TEXT PRIMARY KEY, session_id TEXT NOT NULL, command TEXT, outcome TEXT, sent_at_ms DOUBLE PRECISION NOT NULL);
CREATE TABLE duplex_index (
    session_id TEXT PRIMARY KEY,
    started_at_ms DOUBLE PRECISION NOT NULL,
    ticket DOUBLE PRECISION,
    noted TEXT,
    terms TEXT,
    summary TEXT,
    words TEXT
  );
INSERT INTO duplex_index VALUES('copy',3000.0,NULL,NULL,replace('\n"provider:fake"\n"end:closed"\n"metadata:[\"replayOf\",\"booked\"]"\n"copyOf:booked"\n','\n',char(10)),'{"metadata":{"replayOf":"booked"}}','');
INSERT INTO duplex_index VALUES('failed',2000.0,NULL,replace('\n','\n',char(10)),replace('\n"provider:fake"\n"end:provider_error"\n"takesNotes"\n"failed"\n','\n',char(10)),'{"failed":true}','');
INSERT INTO duplex_index VALUES('booked',1000.0,NULL,replace('\n"noted:crm"\n','\n',char(10)),replace('\n"provider:fake"\n"tool:book"\n"end:closed"\n"metadata:[\"customer.id\",\"42\"]"\n"takesNotes"\n"noted:crm"\n"note:[\"crm.outcome\",\"terrace\"]"\n','\n',char(10)),'{"metadata":{"customer":{"id":42}},"notes":{"crm":{"outcome":"terrace"}}}',replace('DIE STRASSE, 予約\nTERRACE','\n',char(10)));
CREATE TABLE duplex_notes (
    session_id TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (session_id, name)
  );
INSERT INTO duplex_notes VALUES('booked','"crm"',1,'{"write":"7aa9dec5-f805-4b33-914b-0b28f2d7271d","note":{"name":"crm","version":1,"attempts":1,"value":{"outcome":"terrace"}}}');
INSERT INTO duplex_notes VALUES('failed','"crm"',1,'{"write":"2837765b-d92e-446e-a947-dc0c2482d7f8","note":{"name":"crm","version":1,"attempts":1,"dueAtMs":5000,"error":"Timed out"}}');
CREATE TABLE duplex_hooks (
    name TEXT PRIMARY KEY,
    ended_since_ms DOUBLE PRECISION NOT NULL,
    started_since_ms DOUBLE PRECISION NOT NULL
  );
CREATE TABLE duplex_packs (
    session_id TEXT NOT NULL,
    last_sequence INTEGER NOT NULL,
    first_sequence INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    records TEXT NOT NULL,
    pcm BLOB,
    object TEXT,
    object_from INTEGER,
    object_to INTEGER,
    PRIMARY KEY (session_id, last_sequence)
  );
CREATE TABLE duplex_moves (
    session_id TEXT PRIMARY KEY,
    through INTEGER NOT NULL,
    mover TEXT,
    held_until_ms DOUBLE PRECISION NOT NULL
  );
CREATE TABLE duplex_unused_objects (object TEXT PRIMARY KEY, session_id TEXT NOT NULL, due_at_ms DOUBLE PRECISION NOT NULL);
CREATE INDEX duplex_sessions_by_start ON duplex_sessions (started_at_ms, id);
CREATE INDEX duplex_sessions_unended ON duplex_sessions (started_at_ms, id) WHERE end_reason IS NULL;
CREATE INDEX duplex_index_waiting ON duplex_index (started_at_ms, session_id) WHERE ticket IS NOT NULL;
CREATE INDEX duplex_index_by_start ON duplex_index (started_at_ms, session_id) WHERE terms IS NOT NULL;
CREATE INDEX duplex_index_by_notes ON duplex_index (noted, started_at_ms, session_id) WHERE noted IS NOT NULL;
CREATE INDEX duplex_sessions_waiting ON duplex_sessions (started_at_ms, id) WHERE ticket IS NOT NULL;
COMMIT;
