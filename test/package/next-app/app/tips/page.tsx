import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { tip } from '../../lib/shop';

async function send(form: FormData): Promise<void> {
  'use server';
  const user = (await cookies()).get('user')?.value ?? '';
  const receipt = await tip({ user, key: String(form.get('key')), amount: String(form.get('amount')) });
  redirect(`/receipts/${receipt}`);
}

export default function Tips() {
  return <form action={send} />;
}
