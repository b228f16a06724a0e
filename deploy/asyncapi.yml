# Made by `make deploy` from deploy/generate. Do not edit.
asyncapi: 3.0.0
info:
  title: gaspath
  version: '1'
  description: The topics as a worker sees them. PREFIX.state is private to the workers.
  license:
    name: Apache-2.0
defaultContentType: application/json
servers:
  local:
    host: localhost:9092
    protocol: kafka
channels:
  records:
    address: '{prefix}.records'
    description: One snapshot or event of one engine per message.
    parameters:
      prefix:
        default: gaspath
        description: The value of --topic-prefix.
    messages:
      record:
        payload:
          $ref: '#/components/schemas/Record'
        bindings:
          kafka:
            key:
              type: string
              description: The engine's id, so that its messages stay in order.
  alerts:
    address: '{prefix}.alerts'
    description: One revision of one episode per message. Read with isolation.level=read_committed.
    parameters:
      prefix:
        default: gaspath
        description: The value of --topic-prefix.
    messages:
      alert:
        headers:
          type: object
          properties:
            content-type:
              type: string
              description: '`application/json`'
            ce_specversion:
              type: string
              description: '`1.0`'
            ce_id:
              type: string
              description: '`ID-REVISION`: unique to this message.'
            ce_source:
              type: string
              description: '`/gaspath/PREFIX`'
            ce_type:
              type: string
              description: '`gaspath.alert.KIND.STATE`'
            ce_subject:
              type: string
              description: The engine's id.
            ce_time:
              type: string
              description: The record's time, if it has one.
        payload:
          $ref: '#/components/schemas/Alert'
        bindings:
          kafka:
            key:
              type: string
              description: The engine's id, so that its messages stay in order.
  deadLetters:
    address: '{prefix}.dead-letters'
    description: Records that could not be assessed, with their original key and value.
    parameters:
      prefix:
        default: gaspath
        description: The value of --topic-prefix.
    messages:
      deadLetter:
        headers:
          type: object
          properties:
            __connect.errors.topic:
              type: string
              description: The records topic.
            __connect.errors.partition:
              type: string
              description: Where the message was.
            __connect.errors.offset:
              type: string
              description: Where the message was.
            __connect.errors.connector.name:
              type: string
              description: The topic prefix.
            __connect.errors.stage:
              type: string
              description: '`VALUE_CONVERTER`'
            __connect.errors.exception.class.name:
              type: string
              description: '`gaspath.InputError`'
            __connect.errors.exception.message:
              type: string
              description: Why it was refused.
            gaspath.truncated.from.bytes:
              type: string
              description: The original size, if the message had to be cut to fit.
        contentType: application/octet-stream
operations:
  records:
    action: receive
    channel:
      $ref: '#/channels/records'
  alerts:
    action: send
    channel:
      $ref: '#/channels/alerts'
  deadLetters:
    action: send
    channel:
      $ref: '#/channels/deadLetters'
components:
  schemas:
    Record:
      type: object
      description: 'Each channel of the profile is a further field: a number, or null if it is missing. Other fields are ignored.
        A message may have 262144 bytes.'
      properties:
        engine_id:
          anyOf:
          - type: string
            maxLength: 256
          - type: integer
            minimum: -9223372036854775808
            maximum: 9223372036854775807
          description: If left out, the message's key stands in.
        cycle:
          type: integer
          minimum: -9007199254740992
          maximum: 9007199254740992
          description: Flight number or sample index. Readings need this or `time`.
        time:
          type: string
          description: UTC, unless it names a zone.
        regime:
          anyOf:
          - type: string
            maxLength: 256
          - type: integer
            minimum: -9007199254740992
            maximum: 9007199254740992
          description: Such as `takeoff` or `cruise`.
        event:
          type: string
          maxLength: 256
          description: May stand alone, or beside readings, before which it applies.
          enum:
          - wash
          - shop_visit
          - sensor_change
          - engine_change
          - acknowledge
        sensor:
          type: string
          description: The sensor of a `sensor_change`.
        comment:
          type: string
          description: Of an event. An acknowledged alert carries it.
      examples:
      - engine_id: B00017
        cycle: 42
        regime: cruise
        Nf: 4420.4
        T48: 1958.6
      - engine_id: B00017
        event: wash
    Cause:
      properties:
        fault:
          description: A class that the model knows, or `unknown`.
          title: Fault
          type: string
        probability:
          title: Probability
          type: number
      required:
      - fault
      - probability
      title: Cause
      type: object
    Evidence:
      properties:
        sensor:
          title: Sensor
          type: string
        shift:
          description: The change in the corrected reading; for a limit, the distance past it.
          title: Shift
          type: number
        unit:
          title: Unit
          type: string
        of:
          default: level
          description: The reading, or its standard deviation.
          enum:
          - level
          - scatter
          title: Of
          type: string
      required:
      - sensor
      - shift
      - unit
      title: Evidence
      type: object
    Onset:
      description: The record at which the episode is estimated to have begun.
      properties:
        cycle:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          title: Cycle
        time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          default: null
          title: Time
      title: Onset
      type: object
    Alert:
      description: One revision of one episode on one engine.
      properties:
        id:
          description: The same in every revision. Made from the engine, what was found and its onset.
          title: Id
          type: string
        revision:
          description: 1 when raised, and one more with each change.
          title: Revision
          type: integer
        engine_id:
          title: Engine Id
          type: string
        kind:
          enum:
          - fault
          - anomaly
          - deterioration
          - limit
          - data_quality
          title: Kind
          type: string
        state:
          enum:
          - raised
          - updated
          - acknowledged
          - cleared
          title: State
          type: string
        severity:
          enum:
          - warning
          - critical
          title: Severity
          type: string
        cycle:
          anyOf:
          - type: integer
          - type: 'null'
          description: Of the record that caused this revision.
          title: Cycle
        time:
          anyOf:
          - format: date-time
            type: string
          - type: 'null'
          description: Of the record that caused this revision.
          title: Time
        onset:
          $ref: '#/components/schemas/Onset'
        causes:
          description: The likeliest first.
          items:
            $ref: '#/components/schemas/Cause'
          title: Causes
          type: array
        evidence:
          description: The largest first, measured against each sensor's noise.
          items:
            $ref: '#/components/schemas/Evidence'
          title: Evidence
          type: array
        message:
          description: A sentence that an engineer can act on.
          title: Message
          type: string
        acknowledged:
          default: false
          title: Acknowledged
          type: boolean
        comment:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: From the acknowledgement.
          title: Comment
        model_id:
          title: Model Id
          type: string
      required:
      - id
      - revision
      - engine_id
      - kind
      - state
      - severity
      - cycle
      - time
      - onset
      - causes
      - evidence
      - message
      - model_id
      title: Alert
      type: object
