// The Middy middleware straight over DynamoDB, to show what a route without secrets pays for encryption's wrapper.
import middy from '@middy/core';
import { middleware } from '../../../src/adapters/lambda/middleware.ts';
import { coreSettings } from '../../../src/core/call/settings.ts';
import { httpSettings } from '../../../src/http/options.ts';
import { awsStore } from '../../../src/stores/aws.ts';
import { sdkTransport } from '../../../src/stores/transports/sdk.ts';
import type { Protect } from './contender.ts';

export const protect: Protect = (handler) =>
  middy(handler).use(middleware(httpSettings({}, coreSettings({}, awsStore({}, sdkTransport)))));
